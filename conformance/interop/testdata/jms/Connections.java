import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.IllegalStateException;
import javax.jms.Message;
import org.apache.activemq.*;

/** Negotiation, client ids, and the lives of connections and sessions. */
class Connections extends Scenario {
    /** The client logs in only at the first use. */
    @Case
    void anUnusedConnectionOutlastsTheLoginTimeout() throws Exception {
        var unused = open("");
        var failures = new LinkedBlockingQueue<JMSException>();
        unused.setExceptionListener(failures::add);
        same(failures.poll(11, TimeUnit.SECONDS), null);
        unused.start();
    }

    @Case(each = {"10", "11", "12"}, options = {"", "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false"})
    void speaksVersion(String version) throws Exception {
        var old = connect("wireFormat.version=" + version + "&jms.clientID=" + id + version);
        same(old.getProtocolVersion(), Integer.parseInt(version));
        var in = session(old, TRANSACTED);
        var replies = in.createTemporaryQueue();
        var consumer = in.createDurableSubscriber(topic, "s", "n = 1", false);
        var request = message("request", "n", 1, "JMSXGroupID", "g");
        request.setJMSReplyTo(replies);
        send(topic, request);
        expectDelivery(1, consumer, "request");
        in.rollback();
        same(expectDelivery(2, consumer, "request").getJMSReplyTo(), replies);
        send(in, queue, "reply");
        in.commit();
        expectLeft(queue, "reply");
        consumer.close();
        in.unsubscribe("s");
        fails(InvalidDestinationException.class, () -> in.unsubscribe("s"));
    }

    @Case(options = {
        "wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=true", "wireFormat.stackTraceEnabled=false",
        "wireFormat.sizePrefixDisabled=true", "wireFormat.tcpNoDelayEnabled=false", "wireFormat.maxFrameSize=65536",
        "jms.watchTopicAdvisories=false", "jms.dispatchAsync=false", "jms.alwaysSessionAsync=false",
        "jms.copyMessageOnSend=false", "jms.useDedicatedTaskRunner=true", "jms.statsEnabled=true"})
    void worksWith() throws Exception {
        send(queue, "a", "b");
        expectLeft(queue, "a", "b");
        fails(InvalidDestinationException.class, () -> session.unsubscribe("unknown"));
    }

    @Case(each = {"failover:(%s)", "nio"})
    void worksOverTransport(String form) throws Exception {
        var over = open(new ActiveMQConnectionFactory(form.equals("nio") ? Broker.URL.replace("tcp:", "nio:") : form.formatted(Broker.URL)));
        over.start();
        var in = session(over, AUTO);
        send(in, queue, "a", "b");
        expectOnly(in.createConsumer(queue), "a", "b");
    }

    @Case
    void theBrokerNamesItself() throws Exception {
        eventually(() -> check(connection.getBrokerName() != null, "the broker has a name"));
        same(connect().getResourceManagerId(), connection.getResourceManagerId());
    }

    @Case
    void aClientIdHasOneConnection() throws Exception {
        fails(InvalidClientIDException.class, () -> open("").setClientID(id));
        fails(InvalidClientIDException.class, () -> connect("jms.clientID=" + id));
        expectLeft(queue);
    }

    @Case
    void aRefusedConnectionDoesNotFreeTheClientId() throws Exception {
        var refused = open("");
        fails(InvalidClientIDException.class, () -> refused.setClientID(id));
        refused.close();
        fails(InvalidClientIDException.class, () -> open("").setClientID(id));
    }

    @Case
    void aClientIdIsFreeAsSoonAsCloseReturns() throws Exception {
        for (int i = 0; i < 20; i++) reconnect();
        same(connection.getClientID(), id);
    }

    @Case
    void aClientIdIsFreedByALostConnection() throws Exception {
        cut(connection);
        eventually(() -> open("").setClientID(id));
    }

    @Case
    void aClientIdComesBeforeAnyUse() throws Exception {
        var used = connect();
        fails(IllegalStateException.class, () -> used.setClientID(id + "late"));
    }

    /** A resource adapter does this to a pooled connection. */
    @Case
    void aConnectionLogsInAgainAfterCleanup() throws Exception {
        var pooled = open("");
        pooled.setClientID(id + "first");
        session(pooled, AUTO).createConsumer(queue);
        pooled.doCleanup(true);
        pooled.setClientID(id + "second");
        pooled.start();
        open("").setClientID(id + "first");
        fails(InvalidClientIDException.class, () -> open("").setClientID(id + "second"));
        expectOnly(session(pooled, AUTO).createConsumer(queue));
    }

    @Case
    void aConnectionDeliversOnlyWhileStarted() throws Exception {
        var paused = open("");
        var in = session(paused, AUTO);
        var consumer = in.createConsumer(queue);
        send(in, queue, "a");
        same(consumer.receiveNoWait(), null);
        paused.start();
        expect(consumer, "a");
        paused.stop();
        send(in, queue, "b");
        same(consumer.receiveNoWait(), null);
        paused.start();
        expectOnly(consumer, "b");
    }

    @Case(options = {"", NO_PREFETCH}, each = {"consumer", "session", "connection"})
    void aWaitingReceiveEndsWithIts(String closed) throws Exception {
        var own = connect();
        var in = session(own, AUTO);
        var consumer = in.createConsumer(queue);
        var waiting = new Thread[1];
        var result = inBackground(() -> {
            waiting[0] = Thread.currentThread();
            same(consumer.receive(), null);
        });
        eventually(() -> check(waiting[0] != null && waiting[0].getState() == Thread.State.WAITING, "it waits"));
        switch (closed) {
            case "consumer" -> consumer.close();
            case "session" -> in.close();
            default -> own.close();
        }
        result.get();
        if (!closed.equals("connection")) roundTrip(own);
        expectLeft(queue);
    }

    @Case
    void whatIsClosedRefusesUseButClosesAgain() throws Exception {
        var own = connect();
        var in = session(own, CLIENT);
        var consumer = in.createConsumer(queue);
        var producer = in.createProducer(queue);
        send(queue, "a");
        var held = next(consumer);
        own.close();
        fails(IllegalStateException.class, held::acknowledge);
        fails(IllegalStateException.class, consumer::receiveNoWait);
        fails(IllegalStateException.class, () -> producer.send(held));
        fails(IllegalStateException.class, in::recover);
        fails(ConnectionClosedException.class, () -> session(own, AUTO));
        consumer.close();
        in.close();
        own.close();
        expectLeft(queue, "a");
    }

    @Case
    void closingInGoodOrderRaisesNoException() throws Exception {
        var failures = new LinkedBlockingQueue<JMSException>();
        var own = connect();
        own.setExceptionListener(failures::add);
        for (int mode : new int[] {AUTO, CLIENT, DUPS_OK, TRANSACTED, INDIVIDUAL}) {
            var in = session(own, mode);
            var temporary = in.createTemporaryQueue();
            var consumer = in.createConsumer(queue);
            send(queue, "a", "b");
            next(consumer);
            send(in, temporary, "c");
            in.close();
        }
        roundTrip(own);
        own.close();
        same(failures.poll(), null);
    }

    @Case
    void sessionsWorkSideBySide() throws Exception {
        var workers = new ArrayList<Future<?>>();
        for (var suffix : numbers(0, 20)) {
            workers.add(inBackground(() -> {
                var in = session(TRANSACTED);
                var consumer = in.createConsumer(queue(suffix));
                for (var text : numbers(0, 5)) {
                    send(in, queue(suffix), text);
                    in.commit();
                    expectDelivery(1, consumer, text);
                }
                in.commit();
            }));
        }
        for (var worker : workers) worker.get();
    }

    @Case
    void aConnectionOutlivesThousandsOfSessions() throws Exception {
        for (int i = 0; i < 3000; i++) session(AUTO).close();
        expectLeft(queue);
    }

    @Case
    void theQueueAndTopicInterfacesWork() throws Exception {
        var queues = connection.createQueueSession(false, AUTO);
        queues.createSender(queue).send(message("a"));
        expect(queues.createReceiver(queue), "a");
        fails(IllegalStateException.class, () -> queues.createDurableSubscriber(topic, "s"));
        var topics = connection.createTopicSession(false, AUTO);
        var subscriber = topics.createSubscriber(topic);
        topics.createPublisher(topic).publish(message("b"));
        expect(subscriber, "b");
        fails(IllegalStateException.class, () -> topics.createBrowser(queue));
    }

    /** This is how an application server feeds message-driven beans. */
    @Case(each = {"queue", "topic", "durable"})
    void aConnectionConsumerFeedsServerSessions(String kind) throws Exception {
        var inbox = new LinkedBlockingQueue<Message>();
        var worker = session(AUTO);
        worker.setMessageListener(inbox::add);
        var feeder = kind.equals("durable")
                ? connection.createDurableConnectionConsumer(topic, "s", null, poolOf(worker, worker::run), 2)
                : connection.createConnectionConsumer(destination(kind), null, poolOf(worker, worker::run), 2);
        fill(kind.equals("queue") ? queue : topic, 20);
        for (var text : numbers(0, 20)) same(text(take(inbox)), text);
        feeder.close();
    }

    @Case(options = "jms.nonBlockingRedelivery=true")
    void aServerSessionsRollbackRedelivers() throws Exception {
        var seen = new LinkedBlockingQueue<String>();
        var worker = session(TRANSACTED);
        var delivered = new ArrayDeque<Message>();
        worker.setMessageListener(delivered::add);
        connection.createConnectionConsumer(queue, null, poolOf(worker, () -> {
            worker.run();
            var message = delivered.remove();
            if (message.getJMSRedelivered()) worker.commit();
            else worker.rollback();
            seen.add(text(message) + message.getIntProperty("JMSXDeliveryCount"));
        }), 1);
        send(queue, "a");
        same(Set.of(take(seen), take(seen)), Set.of("a1", "a2"));
        reconnect();
        expectLeft(queue);
    }

    ServerSessionPool poolOf(Session worker, Action run) {
        var thread = Executors.newSingleThreadExecutor();
        closeLater(thread::shutdown);
        return () -> new ServerSession() {
            @Override
            public Session getSession() {
                return worker;
            }

            @Override
            public void start() {
                thread.submit(() -> {
                    run.run();
                    return null;
                });
            }
        };
    }
}
