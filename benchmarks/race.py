"""Time contenders side by side. Each has a process of its own, and they take turns.

A shared machine's speed drifts from minute to minute. Short turns, repeated, let it drift for all alike.

A contender is a generator. It yields once when its imports and data are ready. From then on it works,
and yields the number of samples that it trained on, and anything that the caller wants to check.
"""

import multiprocessing
import resource
import statistics
import sys
import time

SECONDS, ROUNDS = 1.0, 5  # the median round counts
LIMIT = 900  # seconds for a first step, after which a contender counts as not fitting


def peak_gb():
    """This process's peak memory, which starts from its parent's: so a parent imports little."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def through_train(student, data, logits, batch):
    """One step of `train`, and from then on calls that last about a turn."""
    import qkdlib as qkd
    from qkdlib.teachers import Teacher

    steps, x, y = 1, data.x_train, data.y_train
    while True:
        n = min(steps, len(x) // batch) * batch
        epochs = steps * batch // n
        part = qkd.Dataset(x[:n], y[:n], x[:0], y[:0], x[:1], y[:1], data.class_names)
        options = {"epochs": epochs, "evaluate_every": epochs, "batch_size": batch, "progress": False}
        run = qkd.train(student, part, teacher=Teacher(logits[:n]), learning_rate=1e-4, **options)
        yield n * epochs, None
        steps = max(4, round(1.2 * SECONDS * epochs * n / batch / run.seconds))


def race(contenders):
    """A row for each of {name: (generator function, *arguments)} that took a first step in time."""
    context, started, running = multiprocessing.get_context("spawn"), {}, []
    for name, (driver, *arguments) in contenders.items():
        near, far = context.Pipe()
        started[name] = near, context.Process(target=_serve, args=(far, driver, arguments), daemon=True)
        started[name][1].start()
        far.close()
    for pipe, _ in started.values():  # they import side by side, and nothing is timed until all are ready
        pipe.recv()
    for name, (pipe, process) in started.items():
        pipe.send("go")
        if pipe.poll(LIMIT):
            running.append((pipe, process, {"simulator": name, **pipe.recv()}, []))
        else:
            process.kill()
            print(f"{name} took no step in {LIMIT} seconds.")
    for _ in range(ROUNDS):
        for pipe, _, row, rates in running:
            pipe.send("go")
            rate, row["peak_gb"] = pipe.recv()
            rates.append(rate)
    for pipe, process, row, rates in running:
        pipe.send(None)
        process.join()
        row["samples_per_second"] = round(statistics.median(rates))
        row["slowest"], row["fastest"] = round(min(rates)), round(max(rates))
        print(f"{row['simulator']}: {row['samples_per_second']:,} samples/s", flush=True)
    return [row for _, _, row, _ in running]


def chosen(arguments, usual):
    """The sizes on a command line, each written as numbers with commas, or else the usual ones."""
    return [tuple(map(int, argument.split(","))) for argument in arguments] or usual


def report(name, rows, arguments, students):
    """Print the rows, and store them for the book if no size was named."""
    import pandas as pd  # only now: a child's peak memory starts from its parent's

    from qkdlib.results import save_results

    table = pd.DataFrame(rows).drop(columns="example", errors="ignore")
    print(table.to_string(index=False))
    if not arguments:
        save_results(name, table, students)


def _serve(pipe, driver, arguments):
    steps = driver(*arguments)
    pipe.send(next(steps))
    pipe.recv()
    began = time.perf_counter()
    _, example = next(steps)
    first = time.perf_counter() - began
    for _ in range(2):  # let the length of a call settle
        next(steps)
    pipe.send({"first_step_s": first, "example": example})
    while pipe.recv():
        began, samples = time.perf_counter(), 0
        while time.perf_counter() - began < SECONDS:
            samples += next(steps)[0]
        pipe.send((samples / (time.perf_counter() - began), peak_gb()))
