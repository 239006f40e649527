import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Delivery;
import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;

/** Java to and from AMQP 0-9-1, on Cairn. */
class WithAmqp extends Scenario {
    final Channel channel;

    WithAmqp() throws Exception {
        var factory = new com.rabbitmq.client.ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(System.getenv("AMQP_PORT")));
        factory.setHandshakeTimeout((int) PATIENCE);
        channel = closeLater(factory.newConnection()).createChannel();
    }

    BlockingQueue<Delivery> consume(String from) throws Exception {
        var inbox = new LinkedBlockingQueue<Delivery>();
        channel.basicConsume(from, true, (tag, delivery) -> inbox.add(delivery), tag -> { });
        return inbox;
    }

    static BasicProperties.Builder plainText() {
        return new BasicProperties.Builder().contentType("text/plain");
    }

    @Case(options = {"", Bodies.COMPRESSED})
    void aMessageReachesAmqp() throws Exception {
        var sent = message(Bodies.AWKWARD_TEXT, "b", (byte) 1, "s", (short) 2, "i", 3, "l", 4L, "f", 1.5f, "d", 2.5, "vip", true, "who", "é");
        sent.setJMSCorrelationID("order");
        sent.setJMSType("car");
        send(queue, sent, DeliveryMode.PERSISTENT, 7, 0);
        var got = take(consume(queue.getQueueName()));
        same(new String(got.getBody(), UTF_8), Bodies.AWKWARD_TEXT);
        var p = got.getProperties();
        same(List.of(p.getMessageId(), p.getCorrelationId(), p.getType(), p.getPriority(), p.getDeliveryMode(), p.getTimestamp().getTime()),
                List.of(sent.getJMSMessageID(), "order", "car", 7, 2, sent.getJMSTimestamp() / 1000 * 1000));
        for (var property : List.of("b", "s", "i", "l", "f", "d", "vip")) same(p.getHeaders().get(property), sent.getObjectProperty(property));
        same(p.getHeaders().get("who") + " " + p.getHeaders().get("x-jms-body"), "é text");
    }

    @Case
    void aMessageReachesJava() throws Exception {
        var consumer = session.createConsumer(queue, "i = 3");
        Map<String, Object> headers = Map.of("b", (byte) 1, "s", (short) 2, "i", 3, "l", 4L, "f", 1.5f, "d", 2.5, "vip", true, "who", "é");
        var properties = new BasicProperties.Builder().headers(headers).correlationId("order").type("car").priority(7).deliveryMode(2);
        channel.basicPublish("", queue.getQueueName(), properties.build(), Bodies.noise(1000));
        var got = next(consumer);
        same(bytes(got), Bodies.noise(1000));
        same(Headers.fields(got).subList(2, 8), List.of(queue, DeliveryMode.PERSISTENT, 7, 0L, "order", "car"));
        for (var property : headers.keySet()) same(got.getObjectProperty(property), headers.get(property));
    }

    @Case
    void headersThatJmsHasNoTypeForDoNotHoldAMessageUp() throws Exception {
        var consumer = session.createConsumer(queue);
        Map<String, Object> headers = Map.of("table", Map.of("n", 1), "array", List.of(1, "two"), "time", new Date(5000),
                "decimal", new java.math.BigDecimal("1.25"), "bytes", new byte[] {0, -1});
        channel.basicPublish("", queue.getQueueName(), plainText().headers(headers).priority(200).build(), "a".getBytes(UTF_8));
        var got = expect(consumer, "a");
        for (var property : headers.keySet()) check(got.getObjectProperty(property) != null, property + " arrives");
        same(got.getJMSPriority(), 9);
    }

    @Case
    void topicsAreRoutingKeysOfAmqTopic() throws Exception {
        var bound = channel.queueDeclare().getQueue();
        channel.queueBind(bound, "amq.topic", name + ".#");
        var subscriber = session.createConsumer(topic("*"));
        send(topic, "from Java");
        same(take(consume(bound)).getEnvelope().getRoutingKey(), topic.getTopicName());
        channel.basicPublish("amq.topic", name + ".x", plainText().build(), "from AMQP".getBytes(UTF_8));
        same(expect(subscriber, "from Java", "from AMQP").getJMSDestination(), topic("x"));
    }

    @Case(each = {"topic", "temporary queue", "temporary topic"})
    void amqpRepliesToAJava(String kind) throws Exception {
        var replies = subscribe(session, kind);
        var request = message("question");
        request.setJMSReplyTo(source(replies));
        send(queue, request);
        var asked = take(consume(queue.getQueueName())).getProperties();
        channel.basicPublish("", asked.getReplyTo(), plainText().correlationId(asked.getMessageId()).build(), "answer".getBytes(UTF_8));
        same(expect(replies, "answer").getJMSCorrelationID(), request.getJMSMessageID());
    }

    @Case(each = {"an exclusive queue", "direct reply-to"})
    void javaRepliesTo(String kind) throws Exception {
        var address = kind.equals("direct reply-to") ? "amq.rabbitmq.reply-to" : channel.queueDeclare().getQueue();
        var replies = consume(address);
        var requests = session.createConsumer(queue);
        channel.basicPublish("", queue.getQueueName(), plainText().replyTo(address).correlationId("order").build(), new byte[0]);
        var request = next(requests);
        var reply = message("answer");
        reply.setJMSCorrelationID(request.getJMSCorrelationID());
        session.createProducer(request.getJMSReplyTo()).send(reply);
        var got = take(replies);
        same(new String(got.getBody(), UTF_8) + got.getProperties().getCorrelationId(), "answerorder");
    }
}
