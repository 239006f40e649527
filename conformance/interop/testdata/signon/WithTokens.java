import java.io.BufferedReader;
import java.io.InputStreamReader;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Logs in with each line of its input, and says "N in", "N refused" or, later, "N ended". */
public class WithTokens {
  public static void main(String[] args) throws Exception {
    ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(args[0]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      new Thread(() -> logIn(factory, words[0], words[1])).start();
    }
    System.exit(0);
  }

  static void logIn(ActiveMQConnectionFactory factory, String number, String token) {
    try {
      Connection connection = factory.createConnection(null, token);
      Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      session.createProducer(session.createQueue("signon")).send(session.createTextMessage("OpenWire"));
      connection.setExceptionListener(e -> System.out.println(number + " ended"));
      System.out.println(number + " in");
    } catch (JMSException e) {
      System.out.println(number + (e instanceof JMSSecurityException ? " refused" : " " + e));
    }
  }
}
