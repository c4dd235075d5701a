// Nap: sleeps for half a second, in a method that runs too seldom to be compiled.
public class Nap {
	public static void main(String[] arguments) throws InterruptedException {
		Thread.sleep(500);
	}
}
