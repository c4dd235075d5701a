// Makes one kind of system call from a known chain of methods, until it is told to end.
import java.io.FileOutputStream;
import java.io.IOException;

class Writes {
	static void inner(FileOutputStream out) throws IOException {
		out.write(new byte[77]);
	}

	static void outer(FileOutputStream out) throws IOException {
		inner(out);
	}

	public static void main(String[] arguments) throws Exception {
		FileOutputStream out = new FileOutputStream("/dev/null");
		Harness.announce();
		for (int i = 1; !Harness.isOver; i++) {
			outer(out);
			Thread.sleep(1);
			if (i == 400)
				System.out.println("enough");
		}
	}
}
