import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageEOFException;
import javax.jms.MessageProducer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/**
 * An application that knows only its broker's URL. Its arguments are that, and one of:
 *
 * <ul>
 *   <li>fill COUNT: leaves a backlog of so many messages, and one dead letter
 *   <li>read [PROPERTY...]: takes everything, and prints a count and a digest for each queue, less those properties
 *   <li>read-sorted: the same, with the prioritized queue put in order of priority. ActiveMQ orders a long one only page by page
 *   <li>strand: leaves messages where no queue has them
 * </ul>
 */
public class Shop {
  private static final String SALES = "VirtualTopic.sales";
  private static final List<String> SENT_TO = List.of("orders", "jms.urgent", "eu/100% größer", "stock", "audit");
  private static final List<String> OTHERS =
      List.of("Consumer.billing." + SALES, "Consumer.idle.VirtualTopic.quiet", "returns", "ActiveMQ.DLQ");
  private static final long DAY = 86_400_000;

  public static void main(String[] args) throws Exception {
    switch (args[1]) {
      case "fill" -> fill(args[0], Integer.parseInt(args[2]));
      case "read" -> read(args[0], List.of(args).subList(2, args.length), false);
      case "read-sorted" -> read(args[0], List.of(), true);
      case "strand" -> strand(args[0]);
      default -> throw new IllegalArgumentException(args[1]);
    }
  }

  private static Connection connect(String url, boolean compress) throws JMSException {
    ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory("shop", "change me", url);
    factory.setUseCompression(compress);
    factory.setTrustedPackages(List.of("java.lang", "java.util"));
    factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
    Connection connection = factory.createConnection();
    connection.start();
    return connection;
  }

  private static void fill(String url, int count) throws JMSException {
    List<Connection> connections = List.of(connect(url, false), connect(url, true));
    Session first = connections.get(0).createSession(true, Session.SESSION_TRANSACTED);
    for (String queue : OTHERS.subList(0, 2)) {
      first.createConsumer(first.createQueue(queue)).close();
    }
    first.createProducer(first.createQueue("returns")).send(first.createTextMessage("poison"));
    first.commit();
    MessageConsumer returns = first.createConsumer(first.createQueue("returns"));
    returns.receive();
    first.rollback();
    returns.close();

    for (int done = 0; done < count; ) {
      Session session = connections.get(done / 500 % 10 == 1 ? 1 : 0).createSession(true, Session.SESSION_TRANSACTED);
      MessageProducer producer = session.createProducer(null);
      for (int end = Math.min(done + 500, count); done < end; done++) {
        int place = done % (SENT_TO.size() + 1);
        producer.send(place < SENT_TO.size() ? session.createQueue(SENT_TO.get(place)) : session.createTopic(SALES),
            make(session, done), DeliveryMode.PERSISTENT, done % 7 + 1, done % 4 == 0 ? DAY : 0);
      }
      session.commit();
      session.close();
    }
    for (Connection connection : connections) {
      connection.close();
    }
  }

  private static Message make(Session session, int n) throws JMSException {
    Message message = switch (n % 5) {
      case 0 -> session.createTextMessage("order " + n + " \uD83D\uDE00\0");
      case 1 -> session.createObjectMessage(new ArrayList<>(List.of(n, "x")));
      case 2 -> session.createBytesMessage();
      case 3 -> session.createMapMessage();
      default -> session.createStreamMessage();
    };
    if (message instanceof BytesMessage bytes) {
      bytes.writeLong(n);
    } else if (message instanceof MapMessage map) {
      map.setChar("letter", 'é');
      map.setFloat("price", n / 3f);
      map.setBytes("raw", new byte[] {0, (byte) n});
    } else if (message instanceof StreamMessage stream) {
      stream.writeShort((short) n);
      stream.writeString("s");
    }
    message.setIntProperty("n", n);
    message.setStringProperty("digits", "7");
    message.setByteProperty("small", (byte) n);
    message.setJMSCorrelationID("c" + n);
    message.setJMSType("kind" + n % 5);
    message.setJMSReplyTo(n % 2 == 0 ? session.createQueue("replies") : session.createTopic("replies"));
    if (n % 11 == 0) {
      message.setStringProperty("JMSXGroupID", "g" + n % 3);
      message.setIntProperty("JMSXGroupSeq", n + 1);
    }
    return message;
  }

  private record Seen(int priority, String description) {}

  private static void read(String url, List<String> ignored, boolean sorted) throws Exception {
    Connection connection = connect(url, false);
    Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
    MessageProducer producer = session.createProducer(null);
    List<String> queues = new ArrayList<>(SENT_TO);
    queues.addAll(OTHERS);
    for (String queue : queues) {
      // The last message of a virtual topic's queue comes through the topic, which must still feed it.
      producer.send(queue.startsWith("Consumer.") ? session.createTopic(queue.split("\\.", 3)[2]) : session.createQueue(queue),
          session.createMessage(), DeliveryMode.PERSISTENT, 0, 0);
      session.commit();
      MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
      List<Seen> all = new ArrayList<>();
      for (Message message = consumer.receive(); message.getJMSPriority() > 0; message = consumer.receive()) {
        all.add(new Seen(message.getJMSPriority(), describe(message, ignored)));
        if (all.size() % 500 == 0) {
          session.commit();
        }
      }
      session.commit();
      consumer.close();
      if (sorted && queue.startsWith("jms.")) {
        all.sort((a, b) -> b.priority() - a.priority());
      }
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      all.forEach(seen -> digest.update(seen.description().getBytes(StandardCharsets.UTF_8)));
      String first = all.isEmpty() ? "" : all.get(0).description();
      System.out.println(all.size() + "\t" + queue + "\t" + HexFormat.of().formatHex(digest.digest()) + "\t" + first);
    }
    connection.close();
  }

  /** Gives all that the application can see of a message, but for the history that Cairn gives a dead letter. */
  private static String describe(Message m, List<String> ignored) throws JMSException {
    Map<String, String> properties = new TreeMap<>();
    for (Object name : Collections.list((java.util.Enumeration<?>) m.getPropertyNames())) {
      properties.put((String) name, typed(m.getObjectProperty((String) name)));
    }
    properties.remove("x-death");
    properties.keySet().removeAll(ignored);
    List<Object> seen = new ArrayList<>(Arrays.asList(m.getClass().getSimpleName(), m.getJMSMessageID(), m.getJMSDestination(),
        m.getJMSTimestamp(), m.getJMSExpiration(), m.getJMSPriority(), m.getJMSDeliveryMode(), m.getJMSCorrelationID(), m.getJMSType(),
        m.getJMSReplyTo(), m.getStringProperty("JMSXGroupID"), m.getStringProperty("JMSXGroupSeq"), properties));
    if (m instanceof TextMessage text) {
      seen.add(text.getText());
    } else if (m instanceof ObjectMessage object) {
      seen.add(typed(object.getObject()));
    } else if (m instanceof BytesMessage bytes) {
      seen.add(bytes.getBodyLength() + " bytes: " + bytes.readLong());
    } else if (m instanceof MapMessage map) {
      for (String name : List.of("letter", "price", "raw")) {
        seen.add(typed(map.getObject(name)));
      }
    } else if (m instanceof StreamMessage stream) {
      try {
        while (true) {
          seen.add(typed(stream.readObject()));
        }
      } catch (MessageEOFException end) {
        seen.add("end");
      }
    }
    return seen.toString().replace('\n', ' ');
  }

  private static String typed(Object value) {
    return value.getClass().getSimpleName() + " " + (value instanceof byte[] bytes ? Arrays.toString(bytes) : value);
  }

  private static void strand(String url) throws Exception {
    XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
    connection.setClientID("warehouse");
    XASession session = connection.createXASession();
    session.createDurableSubscriber(session.createTopic("prices"), "nightly").close();
    XATransactionId xid = new XATransactionId();
    xid.setFormatId(7);
    xid.setGlobalTransactionId(new byte[] {(byte) 0xAB});
    xid.setBranchQualifier(new byte[] {1});
    session.getXAResource().start(xid, XAResource.TMNOFLAGS);
    session.createProducer(session.createQueue("orders")).send(session.createTextMessage("in doubt"));
    session.getXAResource().end(xid, XAResource.TMSUCCESS);
    session.getXAResource().prepare(xid);
    connection.close();

    Connection plain = connect(url, false);
    Session sender = plain.createSession(false, Session.AUTO_ACKNOWLEDGE);
    sender.createProducer(sender.createTopic("prices")).send(sender.createTextMessage("for the subscriber"));
    for (int i = 0; i < 3; i++) {
      Message later = sender.createTextMessage("tomorrow");
      later.setLongProperty("AMQ_SCHEDULED_DELAY", DAY);
      sender.createProducer(sender.createQueue("orders")).send(later);
    }
    sender.createProducer(sender.createQueue("amq.reserved")).send(sender.createTextMessage("no twin"));
    sender.createProducer(sender.createQueue("stock")).send(sender.createTextMessage("movable"));
    sender.createProducer(sender.createQueue("legacy.>")).send(sender.createTextMessage("to a wildcard"));
    plain.close();
  }
}
