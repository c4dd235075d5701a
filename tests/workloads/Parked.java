// Parked: waits for a line of input, in interpreted code.
public class Parked {
	public static void main(String[] arguments) throws java.io.IOException {
		System.out.println("ready");
		System.in.read();
	}
}
