// Puts load on an H2 database in memory from two threads.
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Random;

public class Database {
	static final String URL = "jdbc:h2:mem:shop;DB_CLOSE_ON_EXIT=FALSE";
	static final int ROWS = 5000;
	static volatile long sink;

	static void write(Connection connection, Random random) throws SQLException {
		try (PreparedStatement merge =
				connection.prepareStatement("MERGE INTO orders VALUES (?, ?, ?)")) {
			for (int i = 0; i < 100; i++) {
				merge.setInt(1, random.nextInt(ROWS));
				merge.setString(2, "customer " + random.nextInt(200));
				merge.setInt(3, random.nextInt(1000));
				merge.executeUpdate();
			}
		}
	}

	static void query(Connection connection, Random random) throws SQLException {
		String sql = "SELECT customer, SUM(amount) FROM orders WHERE amount > "
				+ random.nextInt(1000) + " GROUP BY customer ORDER BY 2";
		try (PreparedStatement select = connection.prepareStatement(sql);
				ResultSet rows = select.executeQuery()) {
			while (rows.next()) sink += rows.getLong(2);
		}
	}

	static void serve(boolean writes) {
		Random random = new Random(1);
		try (Connection connection = DriverManager.getConnection(URL)) {
			while (!Harness.isOver) {
				if (writes) write(connection, random);
				else query(connection, random);
			}
		} catch (SQLException error) {
			error.printStackTrace();
			Runtime.getRuntime().halt(1);
		}
	}

	public static void main(String[] arguments) throws Exception {
		Connection connection = DriverManager.getConnection(URL);
		connection.createStatement().execute(
				"CREATE TABLE orders (id INT PRIMARY KEY, customer VARCHAR(20), amount INT)");
		new Thread(() -> serve(true), "client-writer").start();
		new Thread(() -> serve(false), "client-reader").start();
		Harness.announce();
	}
}
