// Runs javac with its own arguments again and again. It is ready after the first time.
import javax.tools.ToolProvider;

public class Compile {
	public static void main(String[] arguments) throws Exception {
		for (int round = 0; !Harness.isOver; round++) {
			if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0)
				System.exit(1);
			if (round == 0) Harness.announce();
		}
	}
}
