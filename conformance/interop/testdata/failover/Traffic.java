import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.DestinationDoesNotExistException;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/**
 * Runs a flow for each way to send and receive, over the failover: URL that is its argument, until its input ends.
 * Any exception ends it, other than a rollback. It prints "flow NAME" for each, then lines of "EVENT NAME NUMBER...":
 *
 * <pre>
 * sent      the broker has confirmed them
 * doubted   the answer to their commit was lost
 * got       the consumer has handled them, and may get them again
 * took      the consumer's commit of them has succeeded
 * answered  the reply to it has come
 * </pre>
 */
public final class Traffic {
    private static final int BATCH = 10;

    private interface Work {
        void run() throws Exception;
    }

    private final ActiveMQConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();
    private final List<Flow> flows = new ArrayList<>();
    private final List<Thread> threads = new ArrayList<>();

    private Traffic(String url) {
        factory = new ActiveMQConnectionFactory("guest", "guest", url);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
    }

    public static void main(String[] args) {
        orExit(() -> new Traffic(args[0]).run());
    }

    private static void orExit(Work work) {
        try {
            work.run();
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void run() throws Exception {
        Flow waiting = add(new Flow("waiting"));
        listen(waiting, connect());
        sendWaiting(waiting, connect());

        Flow callback = add(new Flow("callback"));
        receive(callback, connect(), Session.CLIENT_ACKNOWLEDGE);
        sendWithCallback(callback, connect());

        Flow transacted = add(new Flow("transacted"));
        forward(transacted, connect());
        sendTransacted(transacted, connect());

        Flow pulled = add(new Flow("pulled"));
        receive(pulled, connect(), Session.AUTO_ACKNOWLEDGE, new ActiveMQQueue("pulled?consumer.prefetchSize=0"));
        sendWaiting(pulled, connect());

        Flow durable = add(new Flow("durable", new ActiveMQTopic("durable")));
        subscribe(durable, connect("subscriber"));
        sendWaiting(durable, connect());

        Flow requests = add(new Flow("requests"));
        answer(requests, connect());
        request(requests, connect());

        Connection shared = connect();
        Flow sharedTransacted = add(new Flow("shared-transacted"));
        forward(sharedTransacted, shared);
        sendTransacted(sharedTransacted, shared);
        Flow sharedCallback = add(new Flow("shared-callback"));
        receive(sharedCallback, shared, Session.DUPS_OK_ACKNOWLEDGE);
        sendWithCallback(sharedCallback, shared);

        threads.forEach(Thread::start);
        System.in.readAllBytes();
        flows.forEach(Flow::stop);
        for (Thread thread : threads) {
            thread.join();
        }
        for (Connection connection : connections) {
            connection.close();
        }
    }

    private Flow add(Flow flow) {
        System.out.println("flow " + flow.name);
        flows.add(flow);
        return flow;
    }

    private Connection connect() throws JMSException {
        return connect("client-" + connections.size());
    }

    private Connection connect(String clientID) throws JMSException {
        Connection connection = factory.createConnection();
        connection.setExceptionListener(e -> orExit(() -> { throw e; }));
        connection.setClientID(clientID);
        connection.start();
        connections.add(connection);
        return connection;
    }

    private void inThread(Work work) {
        threads.add(new Thread(() -> orExit(work)));
    }

    private void sendWaiting(Flow flow, Connection connection) throws JMSException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(null);
        inThread(() -> {
            while (flow.wantsMore()) {
                String number = flow.next();
                producer.send(flow.withCopy, session.createTextMessage(number));
                flow.report("sent", number);
            }
            producer.send(flow.source, session.createTextMessage(Flow.END));
        });
    }

    private void sendWithCallback(Flow flow, Connection connection) throws JMSException {
        int window = 50;
        Semaphore room = new Semaphore(window);
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(null);
        inThread(() -> {
            while (flow.wantsMore()) {
                String number = flow.next();
                room.acquire();
                producer.send(flow.withCopy, session.createTextMessage(number), new AsyncCallback() {
                    public void onSuccess() {
                        flow.report("sent", number);
                        room.release();
                    }

                    public void onException(JMSException e) {
                        orExit(() -> { throw e; });
                    }
                });
            }
            room.acquire(window);
            producer.send(flow.source, session.createTextMessage(Flow.END));
        });
    }

    private void sendTransacted(Flow flow, Connection connection) throws JMSException {
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(null);
        inThread(() -> {
            while (flow.wantsMore()) {
                List<String> batch = new ArrayList<>();
                while (batch.size() < BATCH) {
                    String number = flow.next();
                    producer.send(flow.withCopy, session.createTextMessage(number));
                    batch.add(number);
                }
                commit(session, flow, batch, "sent", "doubted");
            }
            producer.send(flow.source, session.createTextMessage(Flow.END));
            session.commit();
        });
    }

    private static void commit(Session session, Flow flow, List<String> batch, String committed, String inDoubt) throws JMSException {
        try {
            session.commit();
            flow.report(committed, String.join(" ", batch));
        } catch (TransactionRolledBackException e) {
            if (e.getMessage().contains("in doubt")) {
                flow.report(inDoubt, String.join(" ", batch));
            }
        }
    }

    private void request(Flow flow, Connection connection) throws JMSException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(null);
        Queue replies = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replies);
        inThread(() -> {
            while (flow.wantsMore()) {
                String number = flow.next();
                Message request = session.createTextMessage(number);
                request.setJMSReplyTo(replies);
                producer.send(flow.withCopy, request);
                flow.report("sent", number);
                // A temporary queue loses its messages with its connection.
                for (Message reply = consumer.receive(200); reply != null; reply = consumer.receiveNoWait()) {
                    flow.report("answered", ((TextMessage) reply).getText());
                }
            }
            producer.send(flow.source, session.createTextMessage(Flow.END));
        });
    }

    private void answer(Flow flow, Connection connection) throws JMSException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(flow.source);
        MessageProducer producer = session.createProducer(null);
        inThread(() -> {
            for (Message request = consumer.receive(); request.getJMSReplyTo() != null; request = consumer.receive()) {
                String number = flow.read(request);
                flow.report("got", number);
                try {
                    producer.send(request.getJMSReplyTo(), session.createTextMessage(number));
                } catch (InvalidDestinationException | DestinationDoesNotExistException e) {
                    // The requester is not back yet.
                }
            }
        });
    }

    private void listen(Flow flow, Connection connection) throws JMSException {
        listen(flow, connection.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(flow.source));
    }

    private void subscribe(Flow flow, Connection connection) throws JMSException {
        listen(flow, connection.createSession(false, Session.AUTO_ACKNOWLEDGE).createDurableSubscriber((Topic) flow.source, "all"));
    }

    private void listen(Flow flow, MessageConsumer consumer) throws JMSException {
        CountDownLatch ended = new CountDownLatch(1);
        consumer.setMessageListener(message -> orExit(() -> {
            String text = flow.read(message);
            if (text.equals(Flow.END)) {
                ended.countDown();
            } else {
                flow.report("got", text);
            }
        }));
        inThread(() -> {
            ended.await();
            consumer.close();
        });
    }

    private void receive(Flow flow, Connection connection, int mode) throws JMSException {
        receive(flow, connection, mode, flow.source);
    }

    private void receive(Flow flow, Connection connection, int mode, Destination source) throws JMSException {
        MessageConsumer consumer = connection.createSession(false, mode).createConsumer(source);
        inThread(() -> {
            for (int count = 1; ; count++) {
                Message message = consumer.receive();
                String text = flow.read(message);
                if (text.equals(Flow.END)) {
                    message.acknowledge();
                    return;
                }
                flow.report("got", text);
                if (count % BATCH == 0) {
                    message.acknowledge();
                }
            }
        });
    }

    /** Moves each message to NAME.forwarded, in the transaction that takes it. */
    private void forward(Flow flow, Connection connection) throws JMSException {
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(flow.source);
        MessageProducer producer = session.createProducer(session.createQueue(flow.name + ".forwarded"));
        inThread(() -> {
            for (boolean ended = false; !ended; ) {
                List<String> batch = new ArrayList<>();
                try {
                    while (!ended && batch.size() < BATCH - 3) { // so that its commits straddle the producer's
                        String text = flow.read(consumer.receive());
                        ended = text.equals(Flow.END);
                        if (!ended) {
                            producer.send(session.createTextMessage(text));
                            batch.add(text);
                        }
                    }
                    commit(session, flow, batch, "took", "got");
                } catch (javax.jms.IllegalStateException markedForRollback) {
                    session.rollback();
                }
            }
        });
    }
}
