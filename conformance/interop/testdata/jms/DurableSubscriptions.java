import javax.jms.*;

class DurableSubscriptions extends Scenario {
    MessageConsumer durable(Topic to, String selector) throws JMSException {
        return session.createDurableSubscriber(to, "s", selector, false);
    }

    @Case
    void itKeepsMessagesWhileNobodyIsConnected() throws Exception {
        send(topic, "before");
        durable(topic, null);
        connection.close();
        send(session(connect(), AUTO), topic, "a", "b");
        reconnect();
        var consumer = durable(topic, null);
        same(expectDelivery(1, consumer, "a", "b").getJMSDestination(), topic);
        expectOnly(consumer);
    }

    @Case
    void itsSelectorHoldsWhileNobodyIsConnected() throws Exception {
        durable(topic, "n = 1 OR sentinel").close();
        for (int n = 0; n < 3; n++) send(topic, message("" + n, "n", n));
        expectOnly(durable(topic, "n = 1 OR sentinel"), "1");
    }

    @Case
    void itMayHaveAWildcard() throws Exception {
        durable(topic("*"), null).close();
        send(topic("a"), "a");
        send(topic("b"), "b");
        expectOnly(durable(topic("*"), null), topic, "a", "b");
    }

    @Case
    void itKeepsTransientMessagesToo() throws Exception {
        durable(topic, null).close();
        send(topic, message("a"), DeliveryMode.NON_PERSISTENT, 4, 0);
        expectOnly(durable(topic, null), "a");
    }

    @Case
    void itsNameAndClientIdMayBeLong() throws Exception {
        var in = session(connect("jms.clientID=" + id + "c".repeat(300)), AUTO);
        in.createDurableSubscriber(topic, "s".repeat(300)).close();
        send(topic, "a");
        expect(in.createDurableSubscriber(topic, "s".repeat(300)), "a");
    }

    @Case
    void anEmptySelectorIsNone() throws Exception {
        durable(topic, null).close();
        send(topic, "a");
        expectOnly(durable(topic, ""), "a");
    }

    @Case
    void itIsKeyedByClientIdAndName() throws Exception {
        var stranger = session(connect("jms.clientID=" + id + "2"), AUTO);
        stranger.createDurableSubscriber(topic, "s").close();
        session.createDurableSubscriber(topic, "second: é/#").close();
        var own = durable(topic, null);
        send(topic, "a");
        expect(own, "a");
        expect(stranger.createDurableSubscriber(topic, "s"), "a");
        expect(session.createDurableSubscriber(topic, "second: é/#"), "a");
    }

    @Case
    void itNeedsAClientId() throws Exception {
        fails(JMSException.class, () -> session(connect(), AUTO).createDurableSubscriber(topic, "s"));
    }

    @Case
    void itHasOneConsumer() throws Exception {
        var first = durable(topic, null);
        fails(JMSException.class, () -> session(AUTO).createDurableSubscriber(topic, "s"));
        fails(JMSException.class, () -> session(AUTO).createDurableSubscriber(topic("changed"), "s"));
        expectOnly(first);
    }

    @Case
    void aNewTopicStartsItAfresh() throws Exception {
        durable(topic, null).close();
        send(topic, "old");
        var consumer = durable(topic("changed"), null);
        send(topic, "old again");
        expectOnly(consumer);
    }

    @Case(each = {"added", "changed", "removed"})
    void itStartsAfreshWhenItsSelectorIs(String how) throws Exception {
        durable(topic, how.equals("added") ? null : "n = 1").close();
        send(topic, message("old", "n", 1));
        expectOnly(durable(topic, how.equals("removed") ? null : "n > 0 OR sentinel"));
    }

    @Case
    void noLocalHoldsWhileItsConsumerIsClosed() throws Exception {
        session.createDurableSubscriber(topic, "s", null, true).close();
        send(topic, "local");
        send(session(connect(), AUTO), topic, "remote");
        expect(session.createDurableSubscriber(topic, "s", null, true), "remote");
    }

    @Case
    void noLocalKeepsItsBacklogForTheNextConnection() throws Exception {
        session.createDurableSubscriber(topic, "s", null, true);
        connection.close();
        var remote = session(connect(), AUTO);
        send(remote, topic, "while away");
        reconnect();
        var consumer = session.createDurableSubscriber(topic, "s", null, true);
        expect(consumer, "while away");
        send(topic, "local");
        send(remote, topic, "remote");
        expect(consumer, "remote");
    }

    @Case
    void unsubscribingDropsItsMessages() throws Exception {
        durable(topic, null).close();
        send(topic, "a");
        reconnect();
        session.unsubscribe("s");
        send(topic, "b");
        expectOnly(durable(topic, null));
    }

    @Case
    void itCannotBeUnsubscribedInUse() throws Exception {
        var consumer = durable(topic, null);
        fails(JMSException.class, () -> session.unsubscribe("s"));
        expectOnly(consumer);
    }

    @Case
    void onlyItsClientCanUnsubscribeIt() throws Exception {
        durable(topic, null).close();
        send(topic, "a");
        fails(InvalidDestinationException.class, () -> session(connect("jms.clientID=" + id + "2"), AUTO).unsubscribe("s"));
        fails(InvalidDestinationException.class, () -> session(connect(), AUTO).unsubscribe("s"));
        expectOnly(durable(topic, null), "a");
    }

    @Case
    void itCanBeMadeAndRemovedOverAndOver() throws Exception {
        for (var text : numbers(0, 10)) {
            var consumer = durable(topic, null);
            send(topic, text, "left");
            expect(consumer, text);
            consumer.close();
            session.unsubscribe("s");
        }
    }

    @Case
    void itSurvivesALostConnection() throws Exception {
        var consumer = subscribe(session(CLIENT), "durable");
        send(topic, "a");
        expect(consumer, "a");
        cut(connection);
        eventually(this::reconnect);
        expectDelivery(2, durable(topic, null), "a");
    }
}
