import java.util.Map;
import javax.jms.Connection;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.StreamMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends a text message to each of the queues map, object and stream, and then a message of that kind. */
public class SendKinds {
  public static void main(String[] args) throws Exception {
    Connection connection = new ActiveMQConnectionFactory(args[0]).createConnection();
    Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    MapMessage map = session.createMapMessage();
    map.setInt("amount", 7);
    StreamMessage stream = session.createStreamMessage();
    stream.writeInt(7);
    Map<String, Message> kinds = Map.of("map", map, "object", session.createObjectMessage(7), "stream", stream);
    for (Map.Entry<String, Message> kind : kinds.entrySet()) {
      MessageProducer producer = session.createProducer(session.createQueue(kind.getKey()));
      producer.send(session.createTextMessage("text \uD83D\uDE00\0"));
      producer.send(kind.getValue());
    }
    connection.close();
  }
}
