import java.io.*;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Java to and from STOMP, on Cairn. */
class WithStomp extends Scenario {
    final String stompQueue = "/queue/" + name + ".q", stompTopic = "/topic/" + name + ".t";
    final StompClient stomp = closeLater(new StompClient(id));

    WithStomp() throws IOException {}

    StompClient.Frame toStomp(Message message) throws Exception {
        send(queue, message);
        stomp.call("SUBSCRIBE", "id:s", "destination:" + stompQueue);
        var frame = stomp.next();
        stomp.call("UNSUBSCRIBE", "id:s");
        return frame;
    }

    Message toJava(String text, String... headers) throws Exception {
        stomp.send(stompQueue, text, headers);
        var consumer = session.createConsumer(queue);
        var message = next(consumer);
        consumer.close();
        return message;
    }

    @Case(options = {"", Bodies.COMPRESSED})
    void bodiesReachStomp() throws Exception {
        var frame = toStomp(message(Bodies.AWKWARD_TEXT));
        same(frame.text(), Bodies.AWKWARD_TEXT);
        same(frame.header("x-jms-body"), "text");

        var bytes = session.createBytesMessage();
        bytes.writeBytes(Bodies.noise(1000));
        frame = toStomp(bytes);
        same(frame.body(), Bodies.noise(1000));
        same(frame.header("x-jms-body"), "bytes");

        var map = session.createMapMessage();
        map.setLong("é", Long.MAX_VALUE);
        frame = toStomp(map);
        same(frame.header("x-jms-body") + frame.text(), "map{\"é\":9223372036854775807}");

        var stream = session.createStreamMessage();
        for (var value : Arrays.asList(1, "two", true, 2.5, null)) stream.writeObject(value);
        frame = toStomp(stream);
        same(frame.header("x-jms-body") + frame.text(), "stream[1,\"two\",true,2.5,null]");

        frame = toStomp(session.createObjectMessage("serialised"));
        same(frame.header("x-jms-body"), "object");
        same(new ObjectInputStream(new ByteArrayInputStream(frame.body())).readObject(), "serialised");
    }

    @Case
    void bodiesReachJava() throws Exception {
        same(text(toJava(Bodies.AWKWARD_TEXT, "x-jms-body:text")), Bodies.AWKWARD_TEXT);
        same(text(toJava("é", "content-type:text/plain")), "é");
        same(bytes(toJava("ab", "x-jms-body:bytes")), new byte[] {'a', 'b'});
        same(bytes(toJava("ab")), new byte[] {'a', 'b'});
        var map = (MapMessage) toJava("{\"n\": 7, \"rate\": 2.5, \"vip\": true, \"who\": \"é\uD83D\uDE00\"}", "x-jms-body:map");
        same(List.of(map.getLong("n"), map.getDouble("rate"), map.getBoolean("vip"), map.getString("who")), List.of(7L, 2.5, true, "é\uD83D\uDE00"));
        same(map.getInt("n"), 7);
        var stream = (StreamMessage) toJava("[7, \"é\uD83D\uDE00\"]", "x-jms-body:stream");
        same(stream.readLong() + stream.readString(), "7é\uD83D\uDE00");
    }

    @Case
    void aBodyThatIsNotWhatItClaimsLosesNothing() throws Exception {
        same(text(toJava("{", "x-jms-body:map")), "{");
        stomp.call("SEND", new byte[] {-1}, "destination:" + stompQueue, "x-jms-body:text");
        same(bytes(next(session.createConsumer(queue))), new byte[] {-1});
    }

    @Case
    void fieldsAndPropertiesReachStomp() throws Exception {
        var sent = message("a", "n", 7, "vip", true, "who", "é\uD83D\uDE00", "JMSXGroupID", "g");
        sent.setJMSCorrelationID("order");
        sent.setJMSType("car");
        send(queue, sent, DeliveryMode.NON_PERSISTENT, 7, 3_600_000);
        stomp.call("SUBSCRIBE", "id:s", "destination:" + stompQueue, "selector:n > 5 AND JMSMessageID = '" + sent.getJMSMessageID() + "'");
        var frame = stomp.next();
        Map.of("message-id", sent.getJMSMessageID(), "timestamp", sent.getJMSTimestamp(), "expires", sent.getJMSExpiration(),
                "correlation-id", "order", "type", "car", "priority", 7, "persistent", false, "destination", stompQueue,
                "JMSXGroupID", "g", "who", "é\uD83D\uDE00").forEach((header, value) -> same(header + frame.header(header), header + value));
        same(Set.of(frame.header("x-types").split(",")), Set.of("n=int", "vip=boolean", "JMSXGroupSeq=int"));
    }

    @Case
    void fieldsAndPropertiesReachJava() throws Exception {
        long deadline = System.currentTimeMillis() + 3_600_000;
        var got = toJava("a", "correlation-id:order", "type:car", "priority:7", "expires:" + deadline, "JMSXGroupID:g", "who:é\uD83D\uDE00",
                "b:1", "s:2", "i:3", "l:4", "f:1.5", "d:2.5", "vip:true", "x-types:b=byte,s=short,i=int,l=long,f=float,d=double,vip=boolean");
        same(Headers.fields(got).subList(2, 8), List.of(queue, DeliveryMode.PERSISTENT, 7, deadline, "order", "car"));
        check(got.getJMSMessageID().startsWith("ID:") && got.getJMSTimestamp() > 0, "it has an id and a timestamp");
        same(got.getStringProperty("JMSXGroupID"), "g");
        var want = Map.of("b", (byte) 1, "s", (short) 2, "i", 3, "l", 4L, "f", 1.5f, "d", 2.5, "vip", true, "who", "é\uD83D\uDE00");
        for (var property : want.keySet()) same(got.getObjectProperty(property), want.get(property));
    }

    @Case(each = {"queue", "topic", "temporary queue", "temporary topic"})
    void stompRepliesToAJava(String kind) throws Exception {
        var replies = subscribe(session, kind);
        var request = message("question");
        request.setJMSReplyTo(kind.equals("queue") ? other : source(replies));
        if (kind.equals("queue")) {
            replies.close();
            replies = session.createConsumer(other);
        }
        var frame = toStomp(request);
        stomp.send(frame.header("reply-to"), "answer", "x-jms-body:text", "correlation-id:" + frame.header("message-id"));
        same(expect(replies, "answer").getJMSCorrelationID(), request.getJMSMessageID());
    }

    @Case(each = {"/queue/", "/topic/", "/temp-queue/", "/temp-topic/"})
    void javaRepliesToStompsPrefix(String prefix) throws Exception {
        stomp.call("SUBSCRIBE", "id:r", "destination:" + prefix + name + ".replies");
        var request = toJava("question", "reply-to:" + prefix + name + ".replies", "correlation-id:order");
        var reply = message("answer");
        reply.setJMSCorrelationID(request.getJMSCorrelationID());
        session.createProducer(request.getJMSReplyTo()).send(reply);
        var frame = stomp.next();
        same(frame.text() + frame.header("correlation-id"), "answerorder");
    }

    @Case
    void eitherProtocolResumesADurableSubscription() throws Exception {
        session.createDurableSubscriber(topic, "s").close();
        send(topic, "a");
        stomp.call("SUBSCRIBE", "id:s", "destination:" + stompTopic, "activemq.subscriptionName:s", "ack:client-individual");
        var frame = stomp.next();
        same(frame.text(), "a");
        stomp.call("ACK", "id:" + frame.header("ack"));
        stomp.send(stompTopic, "b", "x-jms-body:text");
        stomp.call("DISCONNECT");
        var resumed = session.createDurableSubscriber(topic, "s");
        same(expect(resumed, "b").getJMSDestination(), topic);
        expectOnly(resumed);
    }

    @Case
    void aMessageHasOneIdOnEveryDelivery() throws Exception {
        stomp.send(stompQueue, "a");
        var in = session(CLIENT);
        var seen = next(in.createConsumer(queue)).getJMSMessageID();
        in.close();
        var selected = session(CLIENT);
        same(next(selected.createConsumer(queue, "JMSMessageID = '" + seen + "'")).getJMSMessageID(), seen);
        selected.close();
        stomp.call("SUBSCRIBE", "id:s", "destination:" + stompQueue);
        same(stomp.next().header("message-id"), seen);
    }

    @Case
    void aReconnectingClientTakesNoneForADuplicate() throws Exception {
        var reconnecting = open(new ActiveMQConnectionFactory("failover:(" + Broker.URL + ")"));
        reconnecting.start();
        var in = session(reconnecting, CLIENT);
        var consumer = in.createConsumer(queue);
        for (var text : numbers(0, 50)) stomp.send(stompQueue, text, "x-jms-body:text", "persistent:false", "message-id:same");
        expect(consumer, numbers(0, 50)).acknowledge();
        in.close();
        roundTrip(reconnecting);
        expectLeft(queue);
    }
}
