import javax.jms.Connection;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Sends a text and a map to a listener that always throws, and prints their ids on one line.
 * It stays connected until its input ends.
 */
public class FailingInvoices {
    public static void main(String[] args) throws Exception {
        String url = args[0] + "?jms.redeliveryPolicy.maximumRedeliveries=0";
        Connection connection = new ActiveMQConnectionFactory("guest", "guest", url).createConnection();
        connection.setClientID("billing-1");
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Queue invoices = session.createQueue("invoices");
        MessageProducer producer = session.createProducer(invoices);

        Message text = session.createTextMessage("Rechnung für Zoë 🧾");
        MapMessage map = session.createMapMessage();
        map.setLong("cents", 1999);
        map.setString("customer", "Zoë");
        producer.send(text);
        producer.send(map);

        session.createConsumer(invoices).setMessageListener(message -> {
            throw new IllegalStateException("No tax rate for region <ZZ>");
        });
        connection.start();
        System.out.println(text.getJMSMessageID() + " " + map.getJMSMessageID());
        System.in.read();
        connection.close();
    }
}
