// Has javac compile the folder java.base that it is given, once for each line of input, and prints
// the nanoseconds. The line "peer" does that under Flight Recorder, and "loop" does it without end.
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;

public class Javac {
	static long compile(String[] arguments) {
		long start = System.nanoTime();
		if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0)
			System.exit(1);
		return System.nanoTime() - start;
	}

	static long compileUnderFlightRecorder(String[] arguments) {
		try (Recording recording = new Recording()) {
			recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
			recording.start();
			return compile(arguments);
		}
	}

	public static void main(String[] given) throws Exception {
		List<String> words = new ArrayList<>(List.of("--patch-module", "java.base=" + given[0],
				"-proc:none", "-nowarn", "-d", "classes"));
		Files.walk(Path.of(given[0])).filter(Files::isRegularFile)
				.forEach(path -> words.add(path.toString()));
		String[] arguments = words.toArray(String[]::new);
		for (Scanner input = new Scanner(System.in); input.hasNextLine();) {
			String line = input.nextLine();
			while (line.equals("loop"))
				compile(arguments);
			System.out.println(line.equals("peer") ? compileUnderFlightRecorder(arguments)
					: compile(arguments));
		}
	}
}
