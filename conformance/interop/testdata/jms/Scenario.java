import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Message;
import javax.jms.Queue;
import org.apache.activemq.*;
import org.apache.activemq.command.*;

/**
 * What a case starts with: a name that no other has, and a connection. Closing it closes all that it opened.
 *
 * No case waits to see that nothing comes. It sends a last message, the sentinel, and expects that next.
 */
abstract class Scenario extends Checks implements AutoCloseable {
    static final int AUTO = Session.AUTO_ACKNOWLEDGE, CLIENT = Session.CLIENT_ACKNOWLEDGE,
            DUPS_OK = Session.DUPS_OK_ACKNOWLEDGE, TRANSACTED = Session.SESSION_TRANSACTED,
            INDIVIDUAL = ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;
    static final String SENTINEL = "sentinel";
    static final String NO_PREFETCH = "jms.prefetchPolicy.all=0", PREFETCH_ONE = "jms.prefetchPolicy.all=1";
    private static final String RETRY_AT_ONCE =
            "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    final String id = "c" + Long.toHexString(ThreadLocalRandom.current().nextLong());
    /** The ActiveMQ of these tests orders queues by priority if their names start with "jms.". */
    final String name = "jms." + id;
    final Queue queue = queue("q"), other = queue("other");
    final Topic topic = topic("t");

    /** Started, and its client id is {@link #id}. */
    ActiveMQConnection connection;
    /** Acknowledges automatically. */
    Session session;

    private String options;
    private MessageProducer producer;
    private final Deque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();

    void begin(String options) throws JMSException {
        this.options = options;
        reconnect();
    }

    /** Replaces {@link #connection} and {@link #session}. */
    void reconnect() throws JMSException {
        if (connection != null) closeQuietly(connection::close);
        connection = connect("jms.clientID=" + id);
        session = session(AUTO);
        producer = session.createProducer(null);
    }

    @Override
    public void close() {
        opened.forEach(Scenario::closeQuietly);
    }

    private static void closeQuietly(AutoCloseable resource) {
        try {
            resource.close();
        } catch (Exception broken) {
            // Some cases break their connections.
        }
    }

    <T extends AutoCloseable> T closeLater(T resource) {
        opened.push(resource);
        return resource;
    }

    Queue queue(String suffix) {
        return new ActiveMQQueue(name + "." + suffix);
    }

    Topic topic(String suffix) {
        return new ActiveMQTopic(name + "." + suffix);
    }

    /** For a case that runs on each kind: "queue", "topic", "temporary queue" or "temporary topic". */
    Destination destination(String kind) throws JMSException {
        return switch (kind) {
            case "queue" -> queue;
            case "topic" -> topic;
            case "temporary queue" -> session.createTemporaryQueue();
            case "temporary topic" -> session.createTemporaryTopic();
            default -> throw new IllegalArgumentException(kind);
        };
    }

    /** For a case that runs on each kind of consumer: those of {@link #destination}, or "durable". */
    MessageConsumer subscribe(Session in, String kind) throws JMSException {
        return kind.equals("durable") ? in.createDurableSubscriber(topic, "s") : in.createConsumer(destination(kind));
    }

    static Destination source(MessageConsumer consumer) {
        try {
            var getter = ActiveMQMessageConsumer.class.getDeclaredMethod("getDestination");
            getter.setAccessible(true);
            return (Destination) getter.invoke(consumer);
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    String url(String moreOptions) {
        var all = String.join("&", RETRY_AT_ONCE, System.getenv("JMS_OPTIONS"), options, moreOptions);
        return Broker.URL + "?" + all.replaceAll("&+", "&").replaceAll("&$", "");
    }

    /** Returns a connection that is not started, and has not logged in yet. */
    ActiveMQConnection open(ConnectionFactory factory) throws JMSException {
        var opening = (ActiveMQConnection) factory.createConnection();
        opened.push(opening::close);
        return opening;
    }

    ActiveMQConnection open(String moreOptions) throws JMSException {
        return open(new ActiveMQConnectionFactory(url(moreOptions)));
    }

    ActiveMQConnection connect(String moreOptions) throws JMSException {
        var started = open(moreOptions);
        started.start();
        return started;
    }

    ActiveMQConnection connect() throws JMSException {
        return connect("");
    }

    static Session session(Connection on, int mode) throws JMSException {
        return on.createSession(mode == TRANSACTED, mode);
    }

    Session session(int mode) throws JMSException {
        return session(connection, mode);
    }

    /** Closes the socket with no goodbye, as the death of a process does. */
    static void cut(ActiveMQConnection connection) throws Exception {
        connection.getTransport().narrow(java.net.Socket.class).close();
    }

    /** Returns once the broker has read all that the connection has sent. */
    void roundTrip(ActiveMQConnection on) throws JMSException {
        var idle = session(on, AUTO);
        idle.createConsumer(topic("unused"));
        idle.close();
    }

    static BlockingQueue<Message> listen(MessageConsumer consumer) throws JMSException {
        var inbox = new LinkedBlockingQueue<Message>();
        consumer.setMessageListener(inbox::add);
        return inbox;
    }

    /** Waits until the client holds that many messages which the application has not seen. */
    static void awaitPrefetched(MessageConsumer consumer, int count) throws Exception {
        eventually(() -> same(((ActiveMQMessageConsumer) consumer).getMessageSize(), count));
    }

    /** A text message with properties, as pairs of a name and a value. */
    Message message(String text, Object... properties) throws JMSException {
        var message = session.createTextMessage(text);
        for (int i = 0; i < properties.length; i += 2) message.setObjectProperty((String) properties[i], properties[i + 1]);
        return message;
    }

    Message send(Destination to, Message message) throws JMSException {
        producer.send(to, message);
        return message;
    }

    Message send(Destination to, Message message, int deliveryMode, int priority, long lifetime) throws JMSException {
        producer.send(to, message, deliveryMode, priority, lifetime);
        return message;
    }

    void send(Destination to, String... texts) throws JMSException {
        for (var text : texts) send(to, message(text));
    }

    static void send(Session in, Destination to, String... texts) throws JMSException {
        var sender = in.createProducer(to);
        for (var text : texts) sender.send(in.createTextMessage(text));
        sender.close();
    }

    /** Sends the numbers below count in one transaction, which spares a sync for each. */
    void fill(Destination to, int count) throws JMSException {
        var batch = session(TRANSACTED);
        send(batch, to, numbers(0, count));
        batch.commit();
        batch.close();
    }

    /** Sends the message to {@link #queue}, and returns what a consumer gets. */
    Message throughQueue(Message message) throws JMSException {
        var consumer = session.createConsumer(queue);
        send(queue, message);
        var received = next(consumer);
        consumer.close();
        return received;
    }

    /** The consumer gets these texts and no more. A selector must allow the property "sentinel". */
    void expectOnly(MessageConsumer consumer, Destination via, String... texts) throws JMSException {
        expect(consumer, texts);
        send(via, message(SENTINEL, SENTINEL, true));
        expect(consumer, SENTINEL);
    }

    void expectOnly(MessageConsumer consumer, String... texts) throws JMSException {
        expectOnly(consumer, source(consumer), texts);
    }

    /** Consumes the queue, which must hold these texts and no more. */
    void expectLeft(Destination in, String... texts) throws JMSException {
        var consumer = session.createConsumer(in);
        expectOnly(consumer, texts);
        consumer.close();
    }

    List<String> browse(Queue in, String selector) throws JMSException {
        var browser = session.createBrowser(in, selector);
        var texts = new ArrayList<String>();
        for (var all = browser.getEnumeration(); all.hasMoreElements(); ) texts.add(text((Message) all.nextElement()));
        browser.close();
        return texts;
    }

    /** A consumer of what reaches ActiveMQ.DLQ of that message. */
    MessageConsumer deadLetters(Message sent) throws JMSException {
        return session.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + sent.getJMSMessageID() + "'");
    }

    /** Gives {@link #queue} settings on Cairn. */
    void setPolicy(String definition) throws Exception {
        Broker.api("PUT", "/policies/%2F/" + id, "{'pattern': '" + id + ".q$', 'definition': {" + definition + "}}");
    }
}
