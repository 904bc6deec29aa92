import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** main.c for ThreadPoolExecutor. Arguments: SECONDS PRODUCERS THREADS QUEUE. */
public final class Pools {
    private static final int ROUND = 100_000;
    private static final long WARM_UP_NS = 700_000_000;

    private static final LongAdder tasksRun = new LongAdder();
    private static final Runnable task = tasksRun::increment;
    private static ThreadPoolExecutor pool;
    private static int producers;
    private static long submitted;

    private static BlockingQueue<Runnable> queue(String name) {
        switch (name) {
        case "ArrayBlockingQueue":
            return new ArrayBlockingQueue<>(ROUND);
        case "LinkedBlockingQueue":
            return new LinkedBlockingQueue<>();
        case "LinkedTransferQueue":
            return new LinkedTransferQueue<>();
        default:
            throw new IllegalArgumentException("unknown queue " + name);
        }
    }

    private static void submitShare() {
        for (int left = ROUND / producers; left > 0; left--)
            pool.execute(task);
    }

    private static void runRound() throws InterruptedException {
        Thread[] threads = new Thread[producers];
        for (int i = 0; i < producers; i++) {
            threads[i] = new Thread(Pools::submitShare);
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
        submitted += ROUND / producers * producers;
        while (tasksRun.sum() < submitted)
            LockSupport.parkNanos(50_000);
    }

    private static void runRoundTrips() throws Exception {
        for (int i = 0; i < 100; i++, submitted++)
            pool.submit(task).get();
    }

    private static long runFor(long durationNs) throws Exception {
        long start = System.nanoTime();
        do {
            if (producers > 0)
                runRound();
            else
                runRoundTrips();
        } while (System.nanoTime() - start < durationNs);
        return System.nanoTime() - start;
    }

    public static void main(String[] words) throws Exception {
        producers = Integer.parseInt(words[1]);
        int threads = Integer.parseInt(words[2]);
        pool = new ThreadPoolExecutor(threads, threads, 60, TimeUnit.SECONDS, queue(words[3]));
        runFor(WARM_UP_NS);
        long before = submitted;
        long elapsedNs = runFor((long) (Double.parseDouble(words[0]) * 1e9));
        pool.shutdown();
        if (!pool.awaitTermination(60, TimeUnit.SECONDS) || tasksRun.sum() != submitted)
            throw new AssertionError("the number of tasks that ran is not the number submitted");
        long count = submitted - before;
        System.out.println("{\"count\": " + count + ", \"rate\": " + count * 1e9 / elapsedNs + "}");
    }
}
