// What the workloads share: each says when it is ready, and ends at a line of input.
import java.io.File;
import java.io.IOException;

class Harness {
	static volatile boolean isOver;

	// Prints the word, and waits for a line of input.
	static void pause(String word) throws IOException {
		System.out.println(word);
		System.in.read();
	}

	static void announce() throws IOException {
		Thread listener = new Thread("listener") {
			public void run() {
				try {
					System.in.read();
				} catch (IOException error) {
					error.printStackTrace();
				}
				isOver = true;
			}
		};
		listener.setDaemon(true);
		listener.start();
		System.out.println(new File("/proc/self").getCanonicalFile().getName().concat(" is ready"));
	}
}
