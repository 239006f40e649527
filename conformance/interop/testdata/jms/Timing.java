import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;

/** Expiry, scheduled delivery and keep-alives: the cases in which time has to pass. */
class Timing extends Scenario {
    static void outlive(Message sent) throws Exception {
        Thread.sleep(Math.max(0, sent.getJMSExpiration() + 20 - System.currentTimeMillis()));
    }

    @Case(options = "wireFormat.maxInactivityDuration=3000&wireFormat.maxInactivityDurationInitalDelay=5000")
    void keepAlivesHoldAnIdleConnectionOpen() throws Exception {
        var failures = new LinkedBlockingQueue<JMSException>();
        connection.setExceptionListener(failures::add);
        same(failures.poll(10, TimeUnit.SECONDS), null);
        expectLeft(queue);
    }

    @Case(options = "wireFormat.maxInactivityDuration=0")
    void keepAlivesCanBeOff() throws Exception {
        expectLeft(queue);
    }

    @Case(each = {"queue", "durable"}, options = {"jms.consumerExpiryCheckEnabled=false", NO_PREFETCH})
    void theBrokerWithholdsWhatHasExpired(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        var to = source(consumer);
        consumer.close();
        send(to, message("lasting"), DeliveryMode.PERSISTENT, 4, 3_600_000);
        outlive(send(to, message("expired"), DeliveryMode.PERSISTENT, 4, 50));
        send(to, "endless");
        expectOnly(subscribe(session, kind), "lasting", "endless");
    }

    @Case(each = {"queue", "topic", "durable"}, options = {"", "jms.prefetchPolicy.all=2", "jms.optimizeAcknowledge=true"})
    void whatExpiresInTheClientGivesItsCreditBack(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        Message last = null;
        for (var text : numbers(0, 5)) last = send(source(consumer), message(text), DeliveryMode.NON_PERSISTENT, 4, 300);
        outlive(last);
        send(source(consumer), numbers(5, 10));
        expectOnly(consumer, numbers(5, 10));
    }

    @Case(each = {"client", "transacted"})
    void anExpiredMessageBetweenOthersLeavesTheirAckWhole(String mode) throws Exception {
        var in = session(mode.equals("client") ? CLIENT : TRANSACTED);
        var consumer = in.createConsumer(queue);
        send(queue, "a");
        var brief = send(queue, message("expired"), DeliveryMode.PERSISTENT, 4, 300);
        send(queue, "b");
        outlive(brief);
        expect(consumer, "a", "b").acknowledge();
        if (in.getTransacted()) in.commit();
        in.close();
        expectLeft(queue);
    }

    @Case
    void anExpiredMessageDoesNotAcknowledgeThoseBeforeIt() throws Exception {
        var in = session(CLIENT);
        var consumer = in.createConsumer(queue);
        send(queue, "a");
        var brief = send(queue, message("expired"), DeliveryMode.PERSISTENT, 4, 300);
        send(queue, "b");
        outlive(brief);
        expect(consumer, "a", "b");
        in.close();
        expectLeft(queue, "a", "b");
    }

    @Case
    void aMessageThatExpiresBeforeItsCommitIsNotDelivered() throws Exception {
        var in = session(TRANSACTED);
        var brief = message("expired");
        in.createProducer(queue).send(brief, DeliveryMode.PERSISTENT, 4, 50);
        send(in, queue, "kept");
        outlive(brief);
        in.commit();
        expectLeft(queue, "kept");
    }

    @Case
    void aBrowserSkipsWhatHasExpired() throws Exception {
        outlive(send(queue, message("expired"), DeliveryMode.PERSISTENT, 4, 50));
        send(queue, "kept");
        same(browse(queue, null), List.of("kept"));
    }

    @Case(each = {"queue", "topic", "durable"})
    void aScheduledMessageWaits(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        send(source(consumer), message("in an hour", "AMQ_SCHEDULED_DELAY", 3_600_000L));
        long began = System.currentTimeMillis();
        send(source(consumer), message("soon", "AMQ_SCHEDULED_DELAY", 500L, "kept", 7));
        same(expect(consumer, "soon").getObjectProperty("kept"), 7);
        check(System.currentTimeMillis() - began >= 500, "it waited");
        expectOnly(consumer);
    }

    @Case
    void aDelayMayBeAnIntOrText() throws Exception {
        send(queue, message("int", "AMQ_SCHEDULED_DELAY", 3_600_000));
        send(queue, message("text", "AMQ_SCHEDULED_DELAY", "3600000"));
        expectLeft(queue);
    }

    @Case
    void aScheduledMessageFollowsItsTransaction() throws Exception {
        var in = session(TRANSACTED);
        var producer = in.createProducer(queue);
        producer.send(message("dropped", "AMQ_SCHEDULED_DELAY", 1L));
        in.rollback();
        producer.send(message("kept", "AMQ_SCHEDULED_DELAY", 100L));
        in.commit();
        expectLeft(queue, "kept");
    }

    @Case
    void aScheduledMessageThatIsSentOnIsNotDelayedAgain() throws Exception {
        var due = throughQueue(message("a", "AMQ_SCHEDULED_DELAY", 1000L));
        send(other, due);
        send(other, "b");
        expectLeft(other, "a", "b");
    }

    @Case(options = NO_PREFETCH)
    void aPullThatTimesOutTakesNothingLater() throws Exception {
        var consumer = session.createConsumer(queue);
        long began = System.currentTimeMillis();
        same(consumer.receive(300), null);
        check(System.currentTimeMillis() - began >= 290, "it waited");
        send(queue, "a");
        expectLeft(queue, "a");
    }

    @Case(options = NO_PREFETCH)
    void anAnsweredPullDoesNotTimeOutTheNext() throws Exception {
        var consumer = session(AUTO).createConsumer(queue);
        send(queue, "a");
        same(text(consumer.receive(1500)), "a");
        send(queue, message("b", "AMQ_SCHEDULED_DELAY", 2000L));
        expect(consumer, "b");
    }
}
