import static javax.transaction.xa.XAException.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.transaction.xa.XAResource;
import org.apache.activemq.command.*;

/**
 * Where Cairn departs from ActiveMQ on purpose: each case says what both do. No other case asks which
 * broker it has. docs/openwire.md has the same list.
 */
class Differences extends Branches {
    @Case
    void anExpiredMessageIsNotDeadLettered() throws Exception {
        var sent = send(queue, message("expired"), DeliveryMode.PERSISTENT, 4, 50);
        Timing.outlive(sent);
        expectLeft(queue);
        if (Broker.IS_CAIRN) same(browse(new ActiveMQQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + sent.getJMSMessageID() + "'"), List.of());
        else expect(deadLetters(sent), "expired");
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=0")
    void aTransientMessageOutOfRetriesIsDeadLettered() throws Exception {
        var sent = send(queue, message("poison"), DeliveryMode.NON_PERSISTENT, 4, 0);
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "poison");
        in.rollback();
        expectOnly(consumer);
        if (Broker.IS_CAIRN) expect(deadLetters(sent), "poison");
        else same(browse(new ActiveMQQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + sent.getJMSMessageID() + "'"), List.of());
    }

    @Case
    void whatIsSentToAWildcardStaysOutOfTheQueuesThatItMatches() throws Exception {
        send(queue("w.*"), "a");
        same(browse(queue("w.a"), null), Broker.IS_CAIRN ? List.of() : List.of("a"));
    }

    @Case
    void aRetroactiveConsumerIsRefused() throws Exception {
        refusedByCairn(() -> session.createConsumer(topic("t?consumer.retroactive=true")));
    }

    @Case
    void aBlobMessageIsRefused() throws Exception {
        var blob = new ActiveMQBlobMessage();
        blob.setRemoteBlobUrl("file:/unused");
        refusedByCairn(() -> send(queue, blob));
    }

    @Case(each = {"Connection", "TempQueue"})
    void anApplicationCannotConsumeAdvisoriesOf(String what) throws Exception {
        refusedByCairn(() -> session.createConsumer(new ActiveMQTopic("ActiveMQ.Advisory." + what)));
    }

    @Case(each = {"word + 's' = 'pears'", "REGEX('p.*', word)", "word = 'pear' /* ripe */"})
    void aSelectorBeyondJmsIsRefused(String selector) throws Exception {
        send(queue, message("a", "word", "pear"));
        if (Broker.IS_CAIRN) fails(InvalidSelectorException.class, () -> session.createConsumer(queue, selector));
        else expect(session.createConsumer(queue, selector), "a");
    }

    @Case
    void aNameOfMoreThan255BytesIsRefused() throws Exception {
        var tooLong = "n".repeat(256);
        refusedByCairn(() -> send(queue, message("a", tooLong, 1)));
        refusedByCairn(() -> send(new ActiveMQQueue(tooLong), "a"));
        refusedByCairn(() -> send(new ActiveMQTopic(tooLong), "a"));
        var map = session.createMapMessage();
        map.setInt(tooLong, 1);
        refusedByCairn(() -> send(queue, map));
    }

    @Case
    void anExclusiveConsumerDoesNotGiveWayToAHigherPriority() throws Exception {
        var low = session.createConsumer(queue("q?consumer.exclusive=true&consumer.priority=1"));
        expectOnly(low, queue);
        var high = session.createConsumer(queue("q?consumer.exclusive=true&consumer.priority=2"));
        expectOnly(Broker.IS_CAIRN ? low : high, queue);
    }

    @Case
    void queueNamesThatBeginWithAmqAreReserved() throws Exception {
        refusedByCairn(() -> send(new ActiveMQQueue("amq." + id), "a"));
    }

    @Case
    void aHashInATopicsNameIsAWildcard() throws Exception {
        var consumer = session.createConsumer(topic("#"));
        send(topic, "a");
        if (Broker.IS_CAIRN) expect(consumer, "a");
        expectOnly(consumer);
    }

    @Case
    void aTransactionsSendGoesToTheSubscribersOfThatMoment() throws Exception {
        var in = session(TRANSACTED);
        send(in, topic, "a");
        var late = session.createConsumer(topic);
        in.commit();
        if (!Broker.IS_CAIRN) expect(late, "a");
        expectOnly(late);
    }

    @Case
    void closingUsesUpADeliveryOfOnlyTheOldestMessage() throws Exception {
        send(queue, "oldest", "next");
        for (int i = 0; i < 3; i++) {
            expect(session(CLIENT).createConsumer(queue), "oldest", "next");
            reconnect();
        }
        var consumer = session.createConsumer(queue);
        expectDelivery(4, consumer, "oldest");
        expectDelivery(Broker.IS_CAIRN ? 2 : 4, consumer, "next");
    }

    @Case
    void aTemporaryQueueThatIsGoneIsAnInvalidDestination() throws Exception {
        var gone = session.createTemporaryQueue();
        gone.delete();
        var unaware = session(connect("jms.watchTopicAdvisories=false"), AUTO);
        Action late = () -> unaware.createProducer(null).send(gone, message("late"));
        if (Broker.IS_CAIRN) fails(InvalidDestinationException.class, late);
        else fails(org.apache.activemq.DestinationDoesNotExistException.class, late);
    }

    @Case
    void aRollbackOfAnUnknownXidSucceeds() throws Exception {
        var resource = party().resource();
        if (Broker.IS_CAIRN) resource.rollback(xid);
        else failsWith(XAER_NOTA, () -> resource.rollback(xid));
    }

    @Case
    void aRepeatedCommitSucceeds() throws Exception {
        preparedTransfer().connection().close();
        var resource = party().resource();
        resource.commit(xid, false);
        if (Broker.IS_CAIRN) resource.commit(xid, false);
        else failsWith(XAER_NOTA, () -> resource.commit(xid, false));
        expectCommitted();
    }

    @Case(each = {"commit", "rollback"})
    void anXidIsNotPreparedAgainAfterIts(String how) throws Exception {
        preparedTransfer().connection().close();
        resolve(how);
        var party = party();
        party.work(xid, XAResource.TMNOFLAGS, () -> send(party.session(), queue, "again"));
        if (Broker.IS_CAIRN) {
            failsWith(XA_RBROLLBACK, () -> party.resource().prepare(xid));
        } else {
            party.resource().prepare(xid);
            party.resource().rollback(xid);
        }
    }

    @Case
    void aPreparedBranchDoesNotCommitInOnePhase() throws Exception {
        var resource = preparedTransfer().resource();
        if (Broker.IS_CAIRN) failsWith(XAER_PROTO, () -> resource.commit(xid, true));
        else resource.commit(xid, true);
    }

    @Case
    void forgetLeavesAPreparedBranch() throws Exception {
        cut(preparedTransfer().connection());
        var resource = party().resource();
        if (Broker.IS_CAIRN) {
            failsWith(XAER_PROTO, () -> resource.forget(xid));
            expectInDoubt();
        } else {
            resource.forget(xid);
            same(recover(party()), Set.of());
        }
    }

    @Case
    void aPrepareOfAnUnknownXidSaysSo() throws Exception {
        failsWith(Broker.IS_CAIRN ? XAER_NOTA : XAER_RMFAIL, () -> party().resource().prepare(xid));
    }

    @Case
    void anyConnectionCanPrepareABranch() throws Exception {
        var worker = transfer();
        if (Broker.IS_CAIRN) {
            party().resource().prepare(xid);
            cut(worker.connection());
            resolve("commit");
        } else {
            failsWith(XAER_RMFAIL, () -> party().resource().prepare(xid));
        }
    }

    @Case
    void closingASessionMarksWhatEachOfItsConsumersSaw() throws Exception {
        send(queue, "a");
        send(other, "b");
        var in = session(CLIENT);
        expect(in.createConsumer(queue), "a");
        expect(in.createConsumer(other), "b");
        in.close();
        same(expect(session.createConsumer(queue), "a").getJMSRedelivered(), Broker.IS_CAIRN);
        expectDelivery(2, session.createConsumer(other), "b");
    }

    /** The connection stays usable. */
    void refusedByCairn(Action action) throws Exception {
        if (Broker.IS_CAIRN) refuses(action);
        else action.run();
        expectLeft(other);
    }
}
