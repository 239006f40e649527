import java.io.BufferedReader;
import java.io.InputStreamReader;
import javax.jms.*;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/**
 * Is the transaction manager of XA branches that move a message from NAME.in to NAME.out, over the failover: URL that
 * is its argument. For each line "NAME CONNECTIONS" it runs one, which with two connections sends on the second. It
 * prints the name of each step and waits for a line before it. At the end it prints "committed" or "rolled back".
 */
public final class Branches {
    private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

    public static void main(String[] args) {
        try {
            ActiveMQXAConnectionFactory factory = new ActiveMQXAConnectionFactory("guest", "guest", args[0]);
            factory.setCheckForDuplicates(false);
            for (String line = INPUT.readLine(); line != null; line = INPUT.readLine()) {
                String[] words = line.split(" ");
                XAConnection first = factory.createXAConnection();
                XAConnection second = words[1].equals("2") ? factory.createXAConnection() : null;
                first.start();
                XASession taking = first.createXASession();
                boolean committed = move(words[0], taking, second == null ? taking : second.createXASession());
                first.close();
                if (second != null) {
                    second.close();
                }
                System.out.println(committed ? "committed" : "rolled back");
            }
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static void step(String name) throws Exception {
        System.out.println(name);
        INPUT.readLine();
    }

    private static boolean move(String name, XASession taking, XASession sending) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(name.getBytes());
        xid.setBranchQualifier(new byte[] {1});
        MessageConsumer consumer = taking.createConsumer(taking.createQueue(name + ".in"));
        XAResource last = sending.getXAResource();
        try {
            step("start");
            taking.getXAResource().start(xid, XAResource.TMNOFLAGS);
            step("receive");
            String text = ((TextMessage) consumer.receive()).getText();
            if (sending != taking) {
                taking.getXAResource().end(xid, XAResource.TMSUCCESS);
                last.start(xid, XAResource.TMJOIN);
            }
            step("send");
            MessageProducer producer = sending.createProducer(sending.createQueue(name + ".out"));
            try {
                producer.send(sending.createTextMessage(text));
            } catch (javax.jms.IllegalStateException markedForRollback) {
                last.end(xid, XAResource.TMFAIL);
                throw new XAException(XAException.XA_RBROLLBACK);
            }
            producer.close(); // as JmsTemplate does
            step("end");
            last.end(xid, XAResource.TMSUCCESS);
            step("prepare");
            if (last.prepare(xid) != XAResource.XA_OK) {
                throw new AssertionError("the branch counts as empty");
            }
        } catch (XAException e) {
            System.err.println(name + ": " + e);
            last.rollback(xid);
            return false;
        }
        step("commit");
        last.commit(xid, false);
        return true;
    }
}
