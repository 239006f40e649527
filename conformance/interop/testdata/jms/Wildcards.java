import java.util.*;
import javax.jms.*;
import javax.transaction.xa.XAResource;

/** Wildcards in the names of queues. */
class Wildcards extends Branches {
    Set<String> receive(MessageConsumer consumer, int count) throws Exception {
        var texts = new HashSet<String>();
        for (int i = 0; i < count; i++) texts.add(text(consumer.receive(60_000)));
        return texts;
    }

    @Case
    void aConsumerGetsQueuesOldAndNew() throws Exception {
        send(queue("w.old"), "a");
        send(queue("w.old.deeper"), "passed over");
        var consumer = session.createConsumer(queue("w.*"));
        same(expect(consumer, "a").getJMSDestination(), queue("w.old"));
        send(queue("w.new"), "b");
        same(expect(consumer, "b").getJMSDestination(), queue("w.new"));
        expectOnly(consumer, queue("w.old"));
    }

    @Case
    void aSendTakesTheNameAsItIs() throws Exception {
        send(queue("w.a"), "a");
        send(queue("w.*"), "b");
        same(receive(session.createConsumer(queue("w.*")), 2), Set.of("a", "b"));
    }

    @Case
    void aBrowserSeesEachQueue() throws Exception {
        send(queue("w"), message("a", "n", 1));
        send(queue("w.b.c"), message("b", "n", 1));
        send(queue("w.b.c"), message("c", "n", 2));
        same(new HashSet<>(browse(queue("w.>"), "n = 1")), Set.of("a", "b"));
    }

    @Case
    void aListMayHaveOne() throws Exception {
        send(queue("w.a"), "a");
        send(other, "b");
        var list = session.createQueue(queue("w.*").getQueueName() + "," + other.getQueueName());
        same(receive(session.createConsumer(list), 2), Set.of("a", "b"));
    }

    @Case(options = "jms.prefetchPolicy.all=0")
    void aPullTakesOneMessageOfAll() throws Exception {
        var consumer = session(AUTO).createConsumer(queue("w.*"));
        same(consumer.receive(50), null);
        send(queue("w.a"), "a");
        send(queue("w.b"), "b");
        var left = text(consumer.receive(60_000)).equals("a") ? "b" : "a";
        expectLeft(queue("w." + left), left);
    }

    @Case
    void aTransactionCoversEachQueue() throws Exception {
        send(queue("w.a"), "a");
        send(queue("w.b"), "b");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue("w.*"));
        same(receive(consumer, 2), Set.of("a", "b"));
        in.rollback();
        same(receive(consumer, 2), Set.of("a", "b"));
        in.commit();
        consumer.close();
        expectLeft(queue("w.a"));
        expectLeft(queue("w.b"));
    }

    @Case(each = {"commit", "rollback"})
    void aBranchCoversEachQueue(String how) throws Exception {
        send(queue("w.a"), "a");
        send(queue("w.b"), "b");
        var party = party();
        var consumer = party.session().createConsumer(queue("w.*"));
        party.work(xid, XAResource.TMNOFLAGS, () -> same(receive(consumer, 2), Set.of("a", "b")));
        party.resource().prepare(xid);
        party.connection().close();
        if (how.equals("commit")) party().resource().commit(xid, false);
        else party().resource().rollback(xid);
        for (var name : List.of("a", "b")) {
            if (how.equals("commit")) expectLeft(queue("w." + name));
            else expectLeft(queue("w." + name), name);
        }
    }
}
