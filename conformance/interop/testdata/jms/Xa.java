import static javax.transaction.xa.XAException.*;
import static javax.transaction.xa.XAResource.*;

import java.util.*;
import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.command.XATransactionId;

/** XAResource, call by call. */
class Xa extends Branches {
    @Case
    void commitsInOnePhase() throws Exception {
        var party = transfer();
        expectLeft(other);
        party.resource().commit(xid, true);
        party.connection().close();
        expectCommitted();
    }

    @Case
    void commitsInTwoPhases() throws Exception {
        var party = preparedTransfer();
        expectLeft(other);
        same(recover(party), Set.of(xid));
        party.resource().commit(xid, false);
        party.connection().close();
        expectCommitted();
    }

    @Case(each = {"ended", "prepared"})
    void rollsBackABranchThatIs(String state) throws Exception {
        var party = state.equals("ended") ? transfer() : preparedTransfer();
        party.resource().rollback(xid);
        party.connection().close();
        expectRolledBack();
    }

    @Case(each = {"ended", "prepared"}, options = {"", PREFETCH_ONE, NO_PREFETCH})
    void theSameConsumerRetriesOnceAfterRollingBackABranchThatIs(String state) throws Exception {
        send(queue, "a", "b");
        var party = party();
        var consumer = party.session().createConsumer(queue);
        party.work(xid, TMNOFLAGS, () -> expectDelivery(1, consumer, "a"));
        if (state.equals("prepared")) party.resource().prepare(xid);
        party.resource().rollback(xid);
        party.work(xid("2"), TMNOFLAGS, () -> {
            expectDelivery(2, consumer, "a");
            expectDelivery(1, consumer, "b");
        });
        party.resource().prepare(xid("2"));
        party.resource().commit(xid("2"), false);
        party.connection().close();
        expectLeft(queue);
    }

    @Case(each = {"close commit", "close rollback", "cut commit", "cut rollback"})
    void aPreparedBranchOutlivesItsConnection(String how) throws Exception {
        var party = preparedTransfer();
        if (how.startsWith("cut")) cut(party.connection());
        else party.connection().close();
        expectInDoubt();
        resolve(how.split(" ")[1]);
    }

    @Case
    void anUnpreparedBranchEndsWithItsConnection() throws Exception {
        cut(transfer().connection());
        expectRolledBack();
        fails(XAException.class, () -> party().resource().prepare(xid));
    }

    @Case(each = {"one phase", "two phases"})
    void anotherConnectionFinishesABranchIn(String phases) throws Exception {
        var worker = transfer();
        var manager = party().resource();
        check(manager.isSameRM(worker.resource()), "both are one resource manager");
        if (phases.equals("two phases")) same(worker.resource().prepare(xid), XA_OK);
        manager.commit(xid, phases.equals("one phase"));
        cut(worker.connection());
        expectCommitted();
    }

    /** Spring's listener container and application servers close both before the commit. */
    @Case(each = {"consumer commit", "consumer rollback", "session commit", "session rollback"})
    void aBranchOutlivesIts(String how) throws Exception {
        send(queue, "input");
        var party = party();
        party.work(xid, TMNOFLAGS, () -> {
            var consumer = party.session().createConsumer(queue);
            expect(consumer, "input");
            send(party.session(), other, "output");
            consumer.close();
            if (how.startsWith("session")) party.session().close();
        });
        party.resource().prepare(xid);
        if (how.endsWith("commit")) {
            party.resource().commit(xid, false);
            expectCommitted();
        } else {
            party.resource().rollback(xid);
            expectRolledBack();
        }
    }

    @Case(each = {"commit", "rollback"})
    void twoConnectionsJoinOneBranch(String how) throws Exception {
        send(queue, "input");
        Party first = party(), second = party();
        first.resource().start(xid, TMNOFLAGS);
        send(first.session(), other, "output");
        roundTrip(first.connection());
        second.work(xid, TMJOIN, () -> expect(second.session().createConsumer(queue), "input"));
        first.resource().end(xid, TMSUCCESS);
        same(first.resource().prepare(xid), XA_OK);
        cut(second.connection());
        expectInDoubt();
        resolve(how);
    }

    @Case
    void twoSessionsJoinOneBranch() throws Exception {
        var party = transfer();
        var second = ((XAConnection) party.connection()).createXASession();
        new Party(party.connection(), second, second.getXAResource()).work(xid, TMJOIN, () -> send(second, queue("third"), "more"));
        party.resource().commit(xid, true);
        party.connection().close();
        expectCommitted();
        expectLeft(queue("third"), "more");
    }

    @Case
    void aSuspendedBranchResumesAfterAnother() throws Exception {
        var party = party();
        party.resource().start(xid, TMNOFLAGS);
        send(party.session(), queue, "a");
        party.resource().end(xid, TMSUSPEND);
        party.work(xid("2"), TMNOFLAGS, () -> send(party.session(), queue, "between"));
        party.resource().commit(xid("2"), true);
        expectLeft(queue, "between");
        party.work(xid, TMRESUME, () -> send(party.session(), queue, "b"));
        party.resource().commit(xid, true);
        expectLeft(queue, "a", "b");
    }

    @Case
    void aSuspendedBranchCanBeEnded() throws Exception {
        var party = party();
        party.resource().start(xid, TMNOFLAGS);
        send(party.session(), queue, "a");
        party.resource().end(xid, TMSUSPEND);
        party.resource().end(xid, TMSUCCESS);
        party.resource().commit(xid, true);
        expectLeft(queue, "a");
    }

    @Case
    void aFailedBranchRollsBack() throws Exception {
        var party = party();
        party.resource().start(xid, TMNOFLAGS);
        send(party.session(), queue, "a");
        party.resource().end(xid, TMFAIL);
        party.resource().rollback(xid);
        expectLeft(queue);
    }

    @Case
    void branchesOfOneTransactionEndApart() throws Exception {
        var party = party();
        for (var branch : List.of("1", "2", "3")) {
            party.work(xid(branch), TMNOFLAGS, () -> send(party.session(), queue, branch));
            party.resource().prepare(xid(branch));
        }
        same(recover(party()), Set.of(xid("1"), xid("2"), xid("3")));
        party.resource().commit(xid("3"), false);
        expectLeft(queue, "3");
        party.resource().rollback(xid("2"));
        party.resource().commit(xid("1"), false);
        expectLeft(queue, "1");
    }

    @Case
    void aBranchWithNoWorkIsReadOnly() throws Exception {
        var party = party();
        party.work(xid, TMNOFLAGS, () -> same(party.session().createConsumer(queue).receiveNoWait(), null));
        same(party.resource().prepare(xid), XAResource.XA_RDONLY);
        same(recover(party), Set.of());
        party.work(xid("2"), TMNOFLAGS, () -> { });
        party.resource().commit(xid("2"), true);
        party.work(xid("3"), TMNOFLAGS, () -> { });
        party.resource().rollback(xid("3"));
    }

    @Case
    void recoverLeavesOutWhatIsNotPrepared() throws Exception {
        same(recover(transfer()), Set.of());
    }

    @Case
    void anUnknownXidIsRefused() throws Exception {
        var resource = party().resource();
        failsWith(XAER_NOTA, () -> resource.commit(xid, false));
        failsWith(XAER_NOTA, () -> resource.commit(xid, true));
    }

    @Case
    void aBranchThatWasRolledBackCannotCommit() throws Exception {
        var party = preparedTransfer();
        party.resource().rollback(xid);
        fails(XAException.class, () -> party.resource().commit(xid, false));
        party.connection().close();
        expectRolledBack();
    }

    @Case
    void callsOutOfOrderAreRefused() throws Exception {
        var party = party();
        party.resource().start(xid, TMNOFLAGS);
        failsWith(XAER_PROTO, () -> party.resource().prepare(xid));
        fails(TransactionInProgressException.class, party.session()::commit);
        fails(TransactionInProgressException.class, party.session()::rollback);
    }

    @Case(each = {"0 1 0", "-2 64 64", "2147483647 64 1"})
    void anXidComesBackWithItsFormatAndLengths(String shape) throws Exception {
        var numbers = Arrays.stream(shape.split(" ")).mapToInt(Integer::parseInt).toArray();
        var odd = new XATransactionId();
        var random = new Random(id.hashCode());
        odd.setFormatId(numbers[0]);
        odd.setGlobalTransactionId(new byte[numbers[1]]);
        odd.setBranchQualifier(new byte[numbers[2]]);
        random.nextBytes(odd.getGlobalTransactionId());
        random.nextBytes(odd.getBranchQualifier());
        var party = party();
        party.work(odd, TMNOFLAGS, () -> send(party.session(), queue, "a"));
        party.resource().prepare(odd);
        check(Arrays.asList(party.resource().recover(TMSTARTRSCAN)).contains(odd), "it is recovered");
        party.resource().commit(odd, false);
        expectLeft(queue, "a");
    }

    @Case(each = {"topic", "durable", "temporary queue"})
    void aBranchSendsToAndReceivesFrom(String kind) throws Exception {
        var party = party("jms.clientID=" + id + "xa");
        var consumer = kind.equals("temporary queue")
                ? party.session().createConsumer(party.session().createTemporaryQueue()) : subscribe(party.session(), kind);
        party.work(xid, TMNOFLAGS, () -> send(party.session(), source(consumer), "a"));
        party.resource().prepare(xid);
        party.resource().commit(xid, false);
        party.work(xid("2"), TMNOFLAGS, () -> expectDelivery(1, consumer, "a"));
        party.resource().prepare(xid("2"));
        party.resource().rollback(xid("2"));
        party.work(xid("3"), TMNOFLAGS, () -> expectDelivery(2, consumer, "a"));
        party.resource().prepare(xid("3"));
        party.resource().commit(xid("3"), false);
        party.work(xid("4"), TMNOFLAGS, () -> expectOnly(consumer));
        party.resource().commit(xid("4"), true);
    }

    @Case
    void aPreparedSendToATopicDoesNotHoldItsSubscriber() throws Exception {
        var leaving = connect();
        var in = session(leaving, AUTO);
        var temporary = in.createTemporaryQueue();
        in.createConsumer(topic);
        var party = party("jms.watchTopicAdvisories=false");
        party.work(xid, TMNOFLAGS, () -> {
            for (var to : List.of(topic, temporary, queue)) send(party.session(), to, "a");
        });
        party.resource().prepare(xid);
        leaving.close();
        party.resource().commit(xid, false);
        expectLeft(queue, "a");
    }

    @Case(options = "jms.prefetchPolicy.all=5")
    void aBranchReadsPastThePrefetch() throws Exception {
        fill(queue, 50);
        var party = party();
        party.work(xid, TMNOFLAGS, () -> expect(party.session().createConsumer(queue), numbers(0, 40)));
        party.resource().prepare(xid);
        party.resource().commit(xid, false);
        party.connection().close();
        expectLeft(queue, numbers(40, 50));
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=1")
    void aMessageOutOfRetriesIsDeadLettered() throws Exception {
        var sent = send(queue, message("poison"));
        var party = party();
        var consumer = party.session().createConsumer(queue);
        for (var branch : List.of("1", "2")) {
            party.work(xid(branch), TMNOFLAGS, () -> expect(consumer, "poison"));
            party.resource().rollback(xid(branch));
        }
        expect(deadLetters(sent), "poison");
    }

    @Case
    void anXidCanBeUsedAgainAfterACommitInOnePhase() throws Exception {
        var party = party();
        for (var text : List.of("a", "b")) {
            party.work(xid, TMNOFLAGS, () -> send(party.session(), queue, text));
            party.resource().commit(xid, true);
        }
        expectLeft(queue, "a", "b");
    }

    @Case
    void anUnpreparedBranchDoesNotCommitInTwoPhases() throws Exception {
        var party = transfer();
        fails(XAException.class, () -> party.resource().commit(xid, false));
        expectLeft(other);
    }

    @Case
    void anEndedBranchIsRolledBackWhenItsConnectionCloses() throws Exception {
        var party = party();
        party.work(xid, TMNOFLAGS, () -> send(party.session(), queue, "a"));
        party.connection().close();
        failsWith(XAER_NOTA, () -> party().resource().commit(xid, true));
        expectLeft(queue);
    }
}
