import java.lang.reflect.Field;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.MessageDispatchChannel;
import org.apache.activemq.command.MessageDispatch;

/**
 * Moves messages from the queue "in" to "out" in transactions, over the failover: URL that is its argument. It acts out
 * a receive that has taken its message from the client's buffer when the connection is lost, and that goes on after the
 * reconnection. It prints "cut" where the connection is to be lost, and "done" at the end.
 */
public final class CutReceive {
    public static void main(String[] args) {
        try {
            for (int batch : new int[] {1, 5}) {
                Connection connection = new ActiveMQConnectionFactory("guest", "guest", args[0]).createConnection();
                connection.start();
                move(connection.createSession(true, Session.SESSION_TRANSACTED), batch);
                connection.close();
            }
            System.out.println("done");
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static void move(Session session, int batch) throws Exception {
        String[] texts = {"first", "1", "2", "3", "last"};
        MessageProducer producer = session.createProducer(null);
        for (String text : texts) {
            producer.send(session.createQueue("in"), session.createTextMessage(text));
        }
        session.commit();

        MessageConsumer consumer = session.createConsumer(session.createQueue("in"));
        Field field = ActiveMQMessageConsumer.class.getDeclaredField("unconsumedMessages");
        field.setAccessible(true);
        MessageDispatchChannel buffer = (MessageDispatchChannel) field.get(consumer);
        MessageDispatch first = buffer.dequeue(-1);
        System.out.println("cut");
        while (!isRedelivery(buffer.peek())) {
            Thread.sleep(10);
        }
        buffer.enqueueFirst(first);

        for (int n = 1; n <= texts.length; n++) {
            producer.send(session.createQueue("out"), session.createTextMessage(((TextMessage) consumer.receive()).getText()));
            if (n % batch == 0) {
                session.commit();
            }
        }
    }

    private static boolean isRedelivery(MessageDispatch dispatch) {
        return dispatch != null && dispatch.getRedeliveryCounter() > 0;
    }
}
