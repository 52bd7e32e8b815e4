package boltkit.trident;

import boltkit.Errors;
import boltkit.Refusal;
import boltkit.graph.RunAgain;
import boltkit.graph.Timed;
import boltkit.graph.Transactional;
import boltkit.graph.Wrapper;
import boltkit.memory.Assembly;
import boltkit.memory.Rebuilt;
import boltkit.trident.Trident.Entrance;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.spout.RichSpoutBatchId;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.apache.storm.trident.tuple.ConsList;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * Gathers tuples into Trident's batches, and runs those through the dataflow.
 *
 * <p>Where all state is in memory, it is saved with each commit, and a batch can finish as soon as it has its tuples.
 *
 * <p>A state in another system relies on two promises: a transaction id that comes again has the same tuples, and only
 * the newest id can come again. So there a batch gathers tuples up to a commit, which saves it, and it is finished
 * first thing after that.
 */
final class TridentBolt implements IBolt, Wrapper, Timed, Transactional, Assembly {
    private static final long serialVersionUID = 1L;
    private static final long SECOND_MS = 1_000;

    private final transient Dataflow flow;
    private final transient Inputs inputs;
    private final Map<String, Batch> open = new TreeMap<>(); // by group, as is the next
    private final Map<String, Long> lastTxids = new TreeMap<>();
    private transient OutputCollector collector;
    private long requests;

    TridentBolt(Dataflow flow, Map<GlobalStreamId, Entrance> entrances, Map<GlobalStreamId, String> boundaries) {
        this.flow = flow;
        inputs = new Inputs(entrances, boundaries);
    }

    @Override
    public Object wrapped() {
        return flow;
    }

    @Override
    public Map<String, Object> parts() {
        return flow.parts;
    }

    @Override
    public long periodMs() {
        long shortestMs = flow.windows.stream().mapToLong(each -> each.window().getSlidingLength()).min().orElse(0);
        return flow.writesOutside() ? SECOND_MS : shortestMs;
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector given) {
        collector = given;
        flow.prepare(given);
    }

    @Override
    public void turnTo(long commit) {
        inputs.commit = commit;
    }

    @Override
    public void advance(long nowMs, boolean isLast) {
        inputs.nowMs = nowMs;
        if (isLast) {
            endInput();
            return;
        }
        finishAll(batch -> batch.commit != inputs.commit);
        open.values().forEach(batch -> batch.commit = inputs.commit);
        for (var step : flow.windows) {
            if (step.window().advance(nowMs)) {
                batchOf(step.group()); // its results come out with the next batch, so there must be one
            }
        }
    }

    @Override
    public void execute(Tuple tuple) {
        Entrance entrance = inputs.entrances.get(tuple.getSourceGlobalStreamId());
        if (entrance == null) {
            String group = inputs.boundaries.get(tuple.getSourceGlobalStreamId());
            batchOf(group).awaitsEnd = tuple.getBoolean(0);
            collector.ack(tuple);
            finishAll(batch -> !flow.writesOutside());
        } else if (entrance.isRequest()) {
            Batch request = flow.begin(entrance.group(), new RichSpoutBatchId(++requests));
            add(request, entrance, tuple);
            flow.finish(request);
            collector.emit(tuple, new Values(request.result, tuple.getValue(1)));
            collector.ack(tuple);
        } else {
            add(batchOf(entrance.group()), entrance, tuple);
        }
    }

    /** If this fails, boltkit sends the tuples again in smaller batches, until the one at fault is alone. */
    @Override
    public void endBatch() {
        open.values().removeIf(batch -> !flow.writesOutside() && !batch.awaitsEnd && finish(batch));
    }

    @Override
    public void cleanup() {
        flow.cleanup();
    }

    /** No commit can come between two batches now, so the windows close within the last batch that has tuples. */
    private void endInput() {
        boolean isUncommitted = open.values().stream().anyMatch(batch -> batch.commit == inputs.commit);
        boolean hasWritten = !flow.windows.isEmpty() && inputs.finishedIn == inputs.commit;
        if (flow.writesOutside() && (isUncommitted || hasWritten)) {
            throw new RunAgain("Its last batch must be committed before it is written");
        }
        flow.windows.stream().filter(each -> each.window().holdsTuples()).forEach(each -> batchOf(each.group()));
        flow.closingWindows(() -> finishAll(batch -> true));
    }

    private Batch batchOf(String group) {
        if (!open.containsKey(group)) {
            // An outside state may hold the ids that Storm used, which counted batches and so are far below the time.
            long first = flow.writesOutside() ? inputs.nowMs : 1;
            long txid = lastTxids.merge(group, first, (last, unused) -> last + 1);
            open.put(group, flow.begin(group, new TransactionAttempt(txid, 0)));
            open.get(group).commit = inputs.commit;
        }
        return open.get(group);
    }

    private void add(Batch batch, Entrance entrance, Tuple tuple) {
        batch.inputs.add(tuple);
        flow.send(batch, entrance.stream(), new ConsList(batch.id, tuple.getValues()));
    }

    /** No tuple at hand is to blame if one of these fails. As on Storm, it is tried until it gets through. */
    private void finishAll(Predicate<Batch> isDue) {
        try {
            open.values().removeIf(batch -> !batch.awaitsEnd && isDue.test(batch) && finish(batch));
        } catch (Refusal refusal) {
            throw refusal;
        } catch (RuntimeException error) {
            throw new RunAgain("A batch failed. " + Errors.describe(error));
        }
    }

    private boolean finish(Batch batch) {
        flow.finish(batch);
        batch.inputs.forEach(collector::ack);
        inputs.finishedIn = inputs.commit;
        return true;
    }

    /** What the bolt is told from outside, none of which is saved. */
    private static final class Inputs implements Rebuilt {
        final Map<GlobalStreamId, Entrance> entrances;
        final Map<GlobalStreamId, String> boundaries;
        long nowMs;
        long commit;
        /** The commit in which a batch last finished. */
        long finishedIn;

        Inputs(Map<GlobalStreamId, Entrance> entrances, Map<GlobalStreamId, String> boundaries) {
            this.entrances = entrances;
            this.boundaries = boundaries;
        }
    }
}
