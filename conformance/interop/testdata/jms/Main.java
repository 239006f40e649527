import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.Pattern;
import org.apache.activemq.ActiveMQConnectionMetaData;

/**
 * Runs the cases whose names match the argument. Prints "ok NAME" or "failed NAME", a tab and the
 * reason for each, and then "done".
 */
public class Main {
    static final int CASES_AT_ONCE = 16;

    /** These share the broker, each case with destinations of its own. The slowest come first. */
    static final List<Class<? extends Scenario>> ON_EITHER_BROKER = List.of(
            Timing.class, Differences.class, Connections.class, Bodies.class, Headers.class, Selectors.class, Queues.class,
            Browsers.class, Prefetch.class, Acknowledgements.class, Redelivery.class, Transactions.class,
            Topics.class, DurableSubscriptions.class, Temporaries.class, Composites.class, Wildcards.class, Schedules.class, Sending.class,
            Xa.class);
    static final List<Class<? extends Scenario>> ON_CAIRN = List.of(
            Churn.class, Policies.class, Access.class, WithStomp.class, WithAmqp.class);

    record Run(Class<? extends Scenario> subject, Method method, String options, String value) {
        String name() {
            var words = method.getName().replaceAll("(?=[A-Z])", " ").toLowerCase(Locale.ROOT);
            return String.join(" ", subject.getName() + ":", words, value, options).replaceAll(" +", " ").strip();
        }

        void call() throws Throwable {
            try (var scenario = subject.getDeclaredConstructor().newInstance()) {
                scenario.begin(options);
                if (method.getParameterCount() == 0) method.invoke(scenario);
                else method.invoke(scenario, value);
            } catch (InvocationTargetException wrapped) {
                throw wrapped.getCause();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        var wanted = Pattern.compile(args[0]);
        System.out.println("client ActiveMQ " + ActiveMQConnectionMetaData.INSTANCE.getProviderVersion());
        var subjects = new ArrayList<>(ON_EITHER_BROKER);
        if (Broker.IS_CAIRN) subjects.addAll(ON_CAIRN);
        runAll(find(subjects, wanted), CASES_AT_ONCE);
        runAroundKills(find(List.of(Crashes.class), wanted));
        if (Broker.IS_CAIRN) runAroundKills(find(List.of(DiskAlarm.class), wanted));
        System.out.println("done");
        System.exit(0); // the threads of a case that hangs would keep the program alive
    }

    static List<Run> find(List<Class<? extends Scenario>> subjects, Pattern wanted) {
        var runs = new ArrayList<Run>();
        for (var subject : subjects) {
            var methods = subject.getDeclaredMethods();
            Arrays.sort(methods, Comparator.comparing(Method::getName));
            for (var method : methods) {
                var marked = method.getAnnotation(Case.class);
                if (marked == null) continue;
                for (var options : marked.options()) {
                    for (var value : marked.each()) runs.add(new Run(subject, method, options, value));
                }
            }
        }
        runs.removeIf(run -> !wanted.matcher(run.name()).find());
        return runs;
    }

    /** All at once, so that they share each kill of the broker. */
    static void runAroundKills(List<Run> runs) throws InterruptedException {
        if (runs.isEmpty()) return;
        Broker.shareKillsAmong(runs.size());
        runAll(runs, runs.size());
    }

    static void runAll(List<Run> runs, int atOnce) throws InterruptedException {
        var pool = Executors.newFixedThreadPool(atOnce);
        pool.invokeAll(runs.stream().map(run -> Executors.callable(() -> report(run))).toList());
        pool.shutdown();
    }

    static void report(Run run) {
        var outcome = new CompletableFuture<Throwable>();
        var thread = new Thread(() -> {
            try {
                run.call();
                outcome.complete(null);
            } catch (Throwable failure) {
                outcome.complete(failure);
            }
        });
        thread.start();
        var hang = new AssertionError("it hangs");
        var failure = outcome.completeOnTimeout(hang, 3 * Checks.PATIENCE, TimeUnit.MILLISECONDS).join();
        if (failure == hang) hang.setStackTrace(thread.getStackTrace());
        Broker.leaveKills();
        System.out.println(failure == null ? "ok " + run.name() : "failed " + run.name() + "\t" + describe(failure));
    }

    /** One line: the failure, the cases' own frames, and its causes. */
    static String describe(Throwable failure) {
        var text = new StringBuilder(failure.toString().replace('\n', ' '));
        for (var frame : failure.getStackTrace()) {
            if (frame.getClassName().contains(".") || frame.getClassName().startsWith("Main")) continue;
            text.append(" at ").append(frame.getFileName()).append(':').append(frame.getLineNumber());
        }
        return failure.getCause() == null ? text.toString() : text + ", from " + describe(failure.getCause());
    }
}
