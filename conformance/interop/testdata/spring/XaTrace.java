import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.SQLException;
import java.time.LocalTime;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import javax.jms.JMSException;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.postgresql.xa.PGXADataSource;

/**
 * Stands between a transaction manager and its two drivers, and appends each XA verb to the file xa-trace, once as it is
 * asked and once with its answer: "GLOBAL-ID TIME RESOURCE VERB CALLER asked|ANSWER". It also fails some of the
 * database's commits twice, so that even a short run needs recovery, and a recovery that tries again.
 */
public final class XaTrace implements InvocationHandler {
    public static final class Broker extends ActiveMQXAConnectionFactory {
        @Override
        public javax.jms.XAConnection createXAConnection(String user, String password) throws JMSException {
            return (javax.jms.XAConnection) wrap("broker", javax.jms.XAConnection.class, super.createXAConnection(user, password));
        }
    }

    public static final class Database extends PGXADataSource {
        @Override
        public javax.sql.XAConnection getXAConnection(String user, String password) throws SQLException {
            return (javax.sql.XAConnection) wrap("database", javax.sql.XAConnection.class, super.getXAConnection(user, password));
        }
    }

    private static final Set<Class<?>> WRAPPED = Set.of(XASession.class, XAResource.class);
    private static final FileOutputStream FILE = open();
    private static final int FAIL_EVERY = 20;
    private static final Map<String, Integer> FAILURES_LEFT = new HashMap<>();

    private final String resource;
    private final Object target;

    private XaTrace(String resource, Object target) {
        this.resource = resource;
        this.target = target;
    }

    private static FileOutputStream open() {
        try {
            return new FileOutputStream("xa-trace", true);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Object wrap(String resource, Class<?> type, Object target) {
        return Proxy.newProxyInstance(XaTrace.class.getClassLoader(), new Class<?>[] {type}, new XaTrace(resource, target));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
        if (args != null && args[0] instanceof Xid xid) {
            return trace(xid, method, args);
        }
        if (args != null && args[0] instanceof Proxy other && Proxy.getInvocationHandler(other) instanceof XaTrace traced) {
            args[0] = traced.target; // for isSameRM and equals
        }
        Object result = call(method, args);
        return WRAPPED.contains(method.getReturnType()) ? wrap(resource, method.getReturnType(), result) : result;
    }

    private Object call(Method method, Object[] args) throws Throwable {
        try {
            return method.invoke(target, args);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    private Object trace(Xid xid, Method method, Object[] args) throws Throwable {
        String id = HexFormat.of().formatHex(xid.getGlobalTransactionId());
        String verb = resource + " " + method.getName() + " " + caller();
        write(id, verb, "asked");
        try {
            if (resource.equals("database") && method.getName().equals("commit") && isToFail(id)) {
                throw new XAException(XAException.XAER_RMFAIL);
            }
            Object result = call(method, args);
            write(id, verb, result == null ? "ok" : "voted " + result);
            return result;
        } catch (XAException | RuntimeException e) {
            write(id, verb, "failed " + (e instanceof XAException xa ? xa.errorCode : "") + " " + e.toString().replace('\n', ' '));
            throw e;
        }
    }

    private static synchronized boolean isToFail(String id) {
        FAILURES_LEFT.putIfAbsent(id, FAILURES_LEFT.size() % FAIL_EVERY == FAIL_EVERY - 1 ? 2 : 0);
        return FAILURES_LEFT.merge(id, -1, Integer::sum) >= 0;
    }

    private static String caller() {
        return StackWalker.getInstance().walk(frames -> frames.map(StackWalker.StackFrame::getClassName)
            .filter(name -> !name.equals("XaTrace") && !name.contains("$Proxy") && !name.endsWith("RecoveryHelper"))
            .findFirst().orElseThrow());
    }

    private static void write(String id, String verb, String answer) throws IOException {
        FILE.write((id + " " + LocalTime.now() + " " + verb + " " + answer + "\n").getBytes());
    }
}
