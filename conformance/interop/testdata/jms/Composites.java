import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.command.ActiveMQQueue;

/** Destinations that are lists. */
class Composites extends Scenario {
    final Queue both = queue("q," + name + ".other");

    static Set<String> nextTexts(MessageConsumer consumer, int count) throws JMSException {
        var texts = new HashSet<String>();
        for (int i = 0; i < count; i++) check(texts.add(text(next(consumer))), "no message comes twice");
        return texts;
    }

    @Case
    void aSendReachesEachQueueAndTopic() throws Exception {
        var subscriber = session.createConsumer(topic);
        var sent = send(new ActiveMQQueue(both.getQueueName() + ",topic://" + topic.getTopicName()), message("a"));
        for (var consumer : List.of(session.createConsumer(queue), session.createConsumer(other), subscriber)) {
            var got = expect(consumer, "a");
            same(got.getJMSMessageID(), sent.getJMSMessageID());
            same(got.getJMSDestination(), source(consumer));
            expectOnly(consumer);
        }
    }

    @Case
    void aTopicsListMayNameAQueue() throws Exception {
        var subscriber = session.createConsumer(topic);
        send(topic("t,queue://" + queue.getQueueName()), "a");
        expectOnly(subscriber, "a");
        expectLeft(queue, "a");
    }

    @Case
    void aSendFollowsItsTransaction() throws Exception {
        var in = session(TRANSACTED);
        send(in, both, "dropped");
        in.rollback();
        send(in, both, "kept");
        in.commit();
        expectLeft(queue, "kept");
        expectLeft(other, "kept");
    }

    @Case(options = {"", PREFETCH_ONE, NO_PREFETCH}, each = {"auto", "client", "transacted"})
    void aConsumerReadsEachQueue(String mode) throws Exception {
        send(queue, "a", "b");
        send(other, "c", "d");
        var in = session(Acknowledgements.mode(mode));
        var consumer = in.createConsumer(both);
        var first = next(consumer);
        var texts = nextTexts(consumer, 3);
        texts.add(text(first));
        same(texts, Set.of("a", "b", "c", "d"));
        first.acknowledge();
        if (in.getTransacted()) in.commit();
        in.close();
        expectLeft(queue);
        expectLeft(other);
    }

    @Case
    void aConsumerGivesEachMessageBackToItsQueue() throws Exception {
        send(queue, "a");
        send(other, "b");
        var in = session(CLIENT);
        nextTexts(in.createConsumer(both), 2);
        in.close();
        expectLeft(queue, "a");
        expectLeft(other, "b");
    }

    @Case(each = {"topic", "durable"})
    void aSubscriberReadsEachTopic(String kind) throws Exception {
        var list = topic("a," + name + ".b");
        var consumer = kind.equals("topic") ? session.createConsumer(list) : session.createDurableSubscriber(list, "s");
        for (var suffix : List.of("a", "c", "b")) send(topic(suffix), suffix);
        same(expect(consumer, "a").getJMSDestination(), topic("a"));
        expectOnly(consumer, topic("b"), "b");
    }

    @Case
    void aBrowserReadsEachQueue() throws Exception {
        send(queue, "a");
        send(other, "b");
        same(Set.copyOf(browse(both, null)), Set.of("a", "b"));
    }

    @Case
    void aNameThatIsListedTwiceCountsOnce() throws Exception {
        send(queue("q," + name + ".q"), "a");
        expectLeft(queue, "a");
    }

    @Case
    void aSubscriberOfTwoTopicsGetsACopyFromEach() throws Exception {
        var consumer = session.createConsumer(topic("*"));
        send(topic("a," + name + ".b"), "copy");
        expectOnly(consumer, topic, "copy", "copy");
    }
}
