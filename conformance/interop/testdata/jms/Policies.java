import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.*;

/** Cairn's queue settings and HTTP API, applied to a client that knows nothing of them. */
class Policies extends Branches {
    static final String NO_RETRIES = "jms.redeliveryPolicy.maximumRedeliveries=0";

    final String errorQueue = "'error-queue': '" + name + ".other'";

    /** Returns the times of the attempts. */
    BlockingQueue<Long> alwaysThrow() throws JMSException {
        var attempts = new LinkedBlockingQueue<Long>();
        session(AUTO).createConsumer(queue).setMessageListener(message -> {
            attempts.add(System.currentTimeMillis());
            throw new ArithmeticException("no such account");
        });
        return attempts;
    }

    @Case(options = NO_RETRIES)
    void aListenerGetsBackoffAndAnErrorQueue() throws Exception {
        setPolicy("'max-deliveries': 3, 'redelivery-delay': 200, 'redelivery-multiplier': 3, " + errorQueue);
        var attempts = alwaysThrow();
        var sent = send(queue, message("poison", "kept", 7));
        long first = take(attempts), second = take(attempts), third = take(attempts);
        check(second - first >= 200 && third - second >= 600, "the waits grow");
        eventually(() -> contains(Broker.api("/queues/%2F/" + name + ".other/messages"), "no such account"));
        var dead = expect(session.createConsumer(other), "poison");
        same(dead.getJMSMessageID(), sent.getJMSMessageID());
        same(dead.getObjectProperty("kept"), 7);
        same(attempts.poll(), null);
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=2")
    void theClientsOwnRetriesCountAsDeliveries() throws Exception {
        setPolicy("'max-deliveries': 3, " + errorQueue);
        var attempts = alwaysThrow();
        send(queue, "poison");
        expectLeft(other, "poison");
        same(attempts.size(), 3);
    }

    @Case(options = {NO_RETRIES, "jms.redeliveryPolicy.maximumRedeliveries=1"})
    void aTransactedConsumerGetsMoreDeliveriesThanItsOwnPolicyGives() throws Exception {
        setPolicy("'max-deliveries': 4, 'redelivery-delay': 20, " + errorQueue);
        send(queue, "poison");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        for (int delivery = 1; delivery <= 4; delivery++) {
            expectDelivery(delivery, consumer, "poison");
            in.rollback();
        }
        expectLeft(other, "poison");
        expectOnly(consumer);
    }

    @Case(options = NO_RETRIES)
    void anErrorQueueTakesThePlaceOfTheDeadLetterQueue() throws Exception {
        setPolicy(errorQueue);
        alwaysThrow();
        send(queue, "poison");
        expectLeft(other, "poison");
    }

    @Case(options = NO_RETRIES)
    void aReplayedMessageStartsAfresh() throws Exception {
        setPolicy(errorQueue);
        send(queue, "a");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a");
        in.rollback();
        eventually(() -> same(browse(other, null), List.of("a")));
        contains(Broker.api("POST", "/queues/%2F/" + name + ".other/replay", "{}"), "'moved':1");
        var replayed = expect(consumer, "a");
        same(replayed.getJMSDestination(), queue);
        same(replayed.getIntProperty("JMSXDeliveryCount"), 1);
    }

    @Case(options = NO_RETRIES)
    void aReconnectingClientDoesNotTakeARetryForADuplicate() throws Exception {
        setPolicy("'max-deliveries': 3, " + errorQueue);
        var reconnecting = open(new ActiveMQConnectionFactory("failover:(" + Broker.URL + ")?" + NO_RETRIES));
        reconnecting.start();
        var in = session(reconnecting, TRANSACTED);
        var consumer = in.createConsumer(queue);
        send(queue, "poison");
        for (int delivery = 1; delivery <= 3; delivery++) {
            expectDelivery(delivery, consumer, "poison");
            in.rollback();
        }
        expect(in.createConsumer(other), "poison");
    }

    @Case(each = {"in the broker", "in the client"})
    void anErrorQueueKeepsWhatExpires(String where) throws Exception {
        setPolicy(errorQueue);
        var consumer = where.equals("in the client") ? session.createConsumer(queue) : null;
        Timing.outlive(send(queue, message("expired"), DeliveryMode.PERSISTENT, 4, 300));
        if (consumer != null) expectOnly(consumer);
        same(expect(session.createConsumer(other), "expired").getJMSExpiration(), 0L);
    }

    @Case
    void aCommitFailsAfterAConsumerTimeout() throws Exception {
        setPolicy("'consumer-timeout': 200, 'max-deliveries': 1, 'error-queue': '" + name + ".late'");
        send(queue, "slow");
        var in = session(TRANSACTED);
        expect(in.createConsumer(queue), "slow");
        send(in, other, "output");
        expectLeft(queue("late"), "slow");
        fails(TransactionRolledBackException.class, in::commit);
        expectLeft(other);
    }

    void fillUp() throws Exception {
        setPolicy("'max-length': 1, 'overflow': 'reject-publish'");
        send(queue, "fits");
    }

    @Case
    void aFullQueueRefusesASend() throws Exception {
        fillUp();
        contains(fails(ResourceAllocationException.class, () -> send(queue, "refused")).getMessage(), queue.getQueueName());
        refuses(() -> send(queue("other," + name + ".q"), "refused"));
        expectLeft(other);
        expectLeft(queue, "fits");
    }

    @Case
    void aFullQueueTellsACallback() throws Exception {
        fillUp();
        var outcomes = new LinkedBlockingQueue<Object>();
        ((ActiveMQMessageProducer) session.createProducer(queue)).send(message("refused"), Sending.reporting("sent", outcomes));
        same(take(outcomes).getClass(), ResourceAllocationException.class);
    }

    @Case(options = "jms.useAsyncSend=true&jms.producerWindowSize=2048")
    void aFullQueueTellsTheExceptionListenerOfAnAsynchronousSend() throws Exception {
        var failures = new LinkedBlockingQueue<JMSException>();
        connection.setExceptionListener(failures::add);
        fillUp();
        send(session, queue, numbers(0, 10));
        contains(take(failures).getMessage(), queue.getQueueName());
    }

    @Case
    void aFullQueueFailsACommitWhole() throws Exception {
        fillUp();
        send(queue("input"), "input");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue("input"));
        expect(consumer, "input");
        send(in, other, "dropped");
        send(in, queue, "refused");
        contains(fails(TransactionRolledBackException.class, in::commit).getMessage(), queue.getQueueName());
        expectDelivery(2, consumer, "input");
        send(in, other, "kept");
        in.commit();
        expectOnly(consumer);
        expectLeft(other, "kept");
    }

    @Case(each = {"prepare", "commit"})
    void aFullQueueRollsABranchBackAtIts(String step) throws Exception {
        fillUp();
        var party = party();
        party.work(xid, XAResource.TMNOFLAGS, () -> send(party.session(), queue("other," + name + ".q"), "refused"));
        int code = fails(XAException.class, () -> {
            if (step.equals("prepare")) party.resource().prepare(xid);
            else party.resource().commit(xid, true);
        }).errorCode;
        check(XAException.XA_RBBASE <= code && code <= XAException.XA_RBEND, code + " is a code for a rollback");
        same(recover(party), Set.of());
        expectLeft(other);
    }

    @Case
    void aDuplicateIdIsHonoured() throws Exception {
        for (var text : List.of("a", "again")) send(queue, message(text, "_AMQ_DUPL_ID", "order 1"));
        expectLeft(queue, "a");
    }

    @Case(each = {"commit", "rollback"})
    void anOperatorSeesABranchAndOrdersIts(String how) throws Exception {
        preparedTransfer().connection().close();
        var hex = HexFormat.of();
        var shown = xid.getFormatId() + ":" + hex.formatHex(xid.getGlobalTransactionId()) + ":" + hex.formatHex(xid.getBranchQualifier());
        contains(Broker.api("/xa"), "'xid':'" + shown + "'");
        Broker.api("POST", "/xa/" + shown + "/" + how, "");
        if (how.equals("commit")) expectCommitted();
        else expectRolledBack();
        var late = party().resource();
        fails(XAException.class, () -> {
            if (how.equals("commit")) late.rollback(xid);
            else late.commit(xid, false);
        });
    }

    @Case
    void anOperatorReadsTextsAndMaps() throws Exception {
        send(session(connect(Bodies.COMPRESSED), AUTO), queue, "é readable");
        var map = session.createMapMessage();
        map.setInt("amount", 1250);
        send(queue, map);
        var page = Broker.api("/queues/%2F/" + name + ".q/messages");
        contains(page, "'payload':'é readable'");
        contains(page, "amount\\':1250");
    }

    @Case
    void anOperatorSeesTheConnection() throws Exception {
        session.createConsumer(queue, "n = 1");
        contains(Broker.api("/connections"), id);
        contains(Broker.api("/queues/%2F/" + name + ".q"), "'selector':'n = 1'");
    }

    @Case
    void aConsumerHearsThatItsQueueWasDeleted() throws Exception {
        var failures = new LinkedBlockingQueue<JMSException>();
        connection.setExceptionListener(failures::add);
        var consumer = session.createConsumer(queue);
        Broker.api("DELETE", "/queues/%2F/" + name + ".q", "");
        eventually(() -> {
            if (failures.isEmpty()) refuses(consumer::receiveNoWait);
        });
    }
}
