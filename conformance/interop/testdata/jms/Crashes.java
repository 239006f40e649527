import static javax.transaction.xa.XAResource.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;

/** What a kill of the broker leaves. */
class Crashes extends Branches {
    void crash() throws JMSException {
        Broker.killAndRestart(false);
        reconnect();
    }

    @Case
    void persistentMessagesSurviveWhole() throws Exception {
        var sent = message("a", "n", (short) 7);
        sent.setJMSCorrelationID("order");
        sent.setJMSReplyTo(topic);
        send(queue, sent, DeliveryMode.PERSISTENT, 8, 3_600_000);
        send(queue, message("transient"), DeliveryMode.NON_PERSISTENT, 4, 0);
        crash();
        var consumer = session.createConsumer(queue);
        var got = expect(consumer, "a");
        same(Headers.fields(got), Headers.fields(sent));
        same(got.getObjectProperty("n"), (short) 7);
        expectOnly(consumer);
    }

    @Case
    void onlyCommittedWorkSurvives() throws Exception {
        send(queue, "a", "b");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a");
        send(in, other, "after a");
        in.commit();
        expect(consumer, "b");
        send(in, other, "after b");
        crash();
        expectLeft(queue, "b");
        expectLeft(other, "after a");
    }

    @Case
    void aDurableSubscriptionSurvives() throws Exception {
        session.createDurableSubscriber(topic, "s", "n > 0 OR sentinel", false);
        session.createDurableSubscriber(topic, "removed").close();
        session.unsubscribe("removed");
        send(topic, message("before", "n", 1));
        crash();
        send(topic, message("unwanted", "n", 0));
        send(topic, message("after", "n", 1));
        expectOnly(session.createDurableSubscriber(topic, "s", "n > 0 OR sentinel", false), "before", "after");
        fails(InvalidDestinationException.class, () -> session.unsubscribe("removed"));
    }

    @Case
    void theExceptionListenerIsTold() throws Exception {
        var failures = new LinkedBlockingQueue<JMSException>();
        connect().setExceptionListener(failures::add);
        crash();
        take(failures);
    }

    @Case(each = {"commit", "rollback"})
    void aPreparedBranchSurvivesUntilIts(String how) throws Exception {
        preparedTransfer();
        crash();
        expectInDoubt();
        resolve(how);
    }

    @Case
    void anUnpreparedBranchIsRolledBack() throws Exception {
        transfer();
        crash();
        expectRolledBack();
    }

    @Case
    void aCommittedBranchStaysCommitted() throws Exception {
        preparedTransfer().resource().commit(xid, false);
        crash();
        expectCommitted();
    }

    @Case(each = {"commit", "rollback"})
    void aPreparedAckOfADurableSubscriptionSurvivesUntilIts(String how) throws Exception {
        var clientID = "jms.clientID=" + id + "xa";
        var party = party(clientID);
        var consumer = subscribe(party.session(), "durable");
        send(topic, "a");
        party.work(xid, TMNOFLAGS, () -> expect(consumer, "a"));
        party.resource().prepare(xid);
        crash();
        if (how.equals("commit")) party().resource().commit(xid, false);
        else party().resource().rollback(xid);
        var resumed = subscribe(session(connect(clientID), AUTO), "durable");
        if (how.equals("rollback")) expect(resumed, "a");
        expectOnly(resumed);
    }
}
