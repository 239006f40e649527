import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.transaction.xa.XAResource.*;

import java.util.*;
import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.*;
import org.apache.activemq.command.XATransactionId;

/** A scenario that plays the transaction manager. */
abstract class Branches extends Scenario {
    /** A connection of its own, with one XA session. */
    record Party(ActiveMQConnection connection, XASession session, XAResource resource) {
        void work(Xid xid, int flags, Action action) throws Exception {
            resource.start(xid, flags);
            action.run();
            resource.end(xid, TMSUCCESS);
        }
    }

    final Xid xid = xid("1");

    Party party(String options) throws JMSException {
        var own = open(new ActiveMQXAConnectionFactory(url(options)));
        own.start();
        var in = ((XAConnection) own).createXASession();
        return new Party(own, in, in.getXAResource());
    }

    Party party() throws JMSException {
        return party("");
    }

    Xid xid(String branch) {
        var made = new XATransactionId();
        made.setFormatId(0x4a4d53);
        made.setGlobalTransactionId((id + "\0é").getBytes(UTF_8));
        made.setBranchQualifier(branch.getBytes(UTF_8));
        return made;
    }

    /** The prepared branches of this case. */
    Set<Xid> recover(Party by) throws XAException {
        var found = new HashSet<>(Arrays.asList(by.resource.recover(TMSTARTRSCAN | TMENDRSCAN)));
        found.removeIf(each -> !Arrays.equals(each.getGlobalTransactionId(), xid.getGlobalTransactionId()));
        return found;
    }

    static void failsWith(int code, Action action) {
        var failure = fails(XAException.class, action);
        if (failure.errorCode != code) throw new AssertionError("got code " + failure.errorCode + ", want " + code, failure);
    }

    /** Ends the branch {@link #xid}, which takes "input" from one queue and sends "output" to the other. */
    Party transfer() throws Exception {
        send(queue, "input");
        var party = party();
        party.work(xid, TMNOFLAGS, () -> {
            expect(party.session.createConsumer(queue), "input");
            send(party.session, other, "output");
        });
        return party;
    }

    Party preparedTransfer() throws Exception {
        var party = transfer();
        same(party.resource.prepare(xid), XA_OK);
        return party;
    }

    void expectInDoubt() throws Exception {
        expectLeft(queue);
        expectLeft(other);
        same(recover(party()), Set.of(xid));
    }

    void expectCommitted() throws Exception {
        expectLeft(queue);
        expectLeft(other, "output");
        same(recover(party()), Set.of());
    }

    void expectRolledBack() throws Exception {
        expectLeft(queue, "input");
        expectLeft(other);
        same(recover(party()), Set.of());
    }

    /** Commits or rolls back the prepared transfer from a new connection, and checks the outcome. */
    void resolve(String how) throws Exception {
        if (how.equals("commit")) {
            party().resource.commit(xid, false);
            expectCommitted();
        } else {
            party().resource.rollback(xid);
            expectRolledBack();
        }
    }
}
