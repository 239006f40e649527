import java.util.*;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Topics, their wildcards, and virtual topics. */
class Topics extends Scenario {
    @Case
    void eachSubscriberGetsWhatIsSentWhileItIsThere() throws Exception {
        send(topic, "before");
        var first = session.createConsumer(topic);
        send(topic, "a");
        var second = session(connect(), AUTO).createConsumer(topic);
        send(topic, "b");
        expect(first, "a", "b");
        first.close();
        send(topic, "c");
        expectOnly(second, "b", "c");
        expectOnly(session.createConsumer(topic));
    }

    @Case
    void whatASubscriberDidNotAcknowledgeEndsWithIt() throws Exception {
        var in = session(CLIENT);
        var consumer = in.createConsumer(topic);
        send(topic, "a");
        expect(consumer, "a");
        consumer.close();
        expectOnly(in.createConsumer(topic));
    }

    @Case(options = "jms.prefetchPolicy.all=10")
    void aSlowSubscriberLosesNothing() throws Exception {
        var slow = session.createConsumer(topic);
        for (var text : numbers(0, 2000)) send(topic, message(text), DeliveryMode.NON_PERSISTENT, 4, 0);
        expect(slow, numbers(0, 2000));
    }

    @Case(each = {"topic", "temporary topic", "durable"})
    void noLocalLeavesOutTheWholeConnection(String kind) throws Exception {
        var to = kind.equals("durable") ? topic : (Topic) destination(kind);
        var consumer = kind.equals("durable") ? session.createDurableSubscriber(to, "s", null, true) : session.createConsumer(to, null, true);
        var ordinary = session.createConsumer(to);
        send(to, "same session");
        fill(to, 1);
        send(session(connect("jms.watchTopicAdvisories=false"), AUTO), to, "remote");
        expect(consumer, "remote");
        expect(ordinary, "same session", "0", "remote");
    }

    @Case(each = {"a.* a.b a.c", "*.b a.b x.b", "a.> a a.b a.c a.b.c", "*.*.c a.b.c", "a.*.> a.b a.c a.b.c", "> a a.b a.c a.b.c x.b", "a.b a.b"})
    void aPatternMatches(String patternAndMatches) throws Exception {
        var words = patternAndMatches.split(" ");
        var consumer = session.createConsumer(topic(words[0]));
        for (var suffix : List.of("a", "a.b", "a.c", "a.b.c", "x.b")) send(topic(suffix), suffix);
        for (int i = 1; i < words.length; i++) same(expect(consumer, words[i]).getJMSDestination(), topic(words[i]));
        expectOnly(consumer, topic(words[words.length - 1]));
    }

    @Case
    void aVirtualTopicFeedsEachGroupsQueue() throws Exception {
        var virtual = new ActiveMQTopic("VirtualTopic." + name);
        var billing = new ActiveMQQueue("Consumer.billing.VirtualTopic." + name);
        var shipping = session.createConsumer(new ActiveMQQueue("Consumer.shipping.VirtualTopic." + name), "n = 2 OR sentinel");
        var subscriber = session.createConsumer(virtual);
        session.createConsumer(billing).close();
        for (int n = 1; n <= 2; n++) send(virtual, message("" + n, "n", n));
        expect(subscriber, "1", "2");
        expectOnly(shipping, "2");
        expectLeft(billing, "1", "2");
    }

    @Case
    void aVirtualTopicFollowsTransactions() throws Exception {
        var virtual = new ActiveMQTopic("VirtualTopic." + name);
        var group = new ActiveMQQueue("Consumer.a.VirtualTopic." + name);
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(group);
        send(in, virtual, "dropped");
        in.rollback();
        send(in, virtual, "a", "b");
        in.commit();
        expect(consumer, "a");
        in.commit();
        in.close();
        expectLeft(group, "b");
    }

    @Case
    void oneConnectionGetsAVirtualTopicsMessageInEachGroup() throws Exception {
        var reconnecting = open(new org.apache.activemq.ActiveMQConnectionFactory("failover:(" + Broker.URL + ")"));
        reconnecting.start();
        var in = session(reconnecting, AUTO);
        var first = in.createConsumer(new ActiveMQQueue("Consumer.a.VirtualTopic." + name));
        var second = in.createConsumer(new ActiveMQQueue("Consumer.b.VirtualTopic." + name));
        send(new ActiveMQTopic("VirtualTopic." + name), "a");
        expect(first, "a");
        expect(second, "a");
    }
}
