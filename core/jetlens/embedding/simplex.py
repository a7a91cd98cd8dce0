"""The solver behind the EMD of small clouds: the simplex method for the cheapest transport, compiled.

Weights become integers, and each source gets one extra unit (Orden's perturbation). No edge of any
feasible tree then carries zero flow, so every pivot lowers the cost and degenerate input cannot cycle.
The rounding and the extra units change the result by about 1e-15 of the total weight.

Nodes 0..n-1 are sources and n..n+m-1 sinks. Each node but the root stores the edge to its parent.
"""

import numba
import numpy as np

from jetlens.compiled import loop, step

MAX_PARTICLES = 120
_NODES = 2 * MAX_PARTICLES + 2
_QUANTUM = 128  # exceeds the number of sources, so their extra units never add up to a real one
_RESOLUTION = float(2**54)
_MOST_FLOW = np.iinfo(np.int64).max
_ROWS_PER_BLOCK = 3

_index = numba.uint64  # unsigned indices skip numba's check for negative ones


def solve_pairs(a: np.ndarray, b: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """EMD between `a[first[k]]` and `b[second[k]]` for every k; clouds are rows of (weight, x, y)."""
    result, cost = np.empty(len(first)), np.empty((a.shape[1] + 1) * (b.shape[1] + 1))
    room = np.empty((4, _NODES)), np.empty((2, _NODES), np.int64), np.empty((4, _NODES), np.uint64)
    _solve_each(a, b, first, second, cost, *room, result)
    return result


@loop()
def _solve_each(
    a: np.ndarray,
    b: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    cost: np.ndarray,
    reals: np.ndarray,
    amounts: np.ndarray,
    nodes: np.ndarray,
    result: np.ndarray,
) -> None:
    weight, x, y, potential, left, flow = reals[0], reals[1], reals[2], reals[3], amounts[0], amounts[1]
    parent, order, moved, mark = nodes[0], nodes[1], nodes[2], nodes[3]
    for pair in range(len(first)):
        n, total_a = _load(a[first[pair]], 0, weight, x, y)
        end, total_b = _load(b[second[pair]], n + 1, weight, x, y)
        result[pair] = abs(total_a - total_b)
        if total_a == 0 or total_b == 0:
            continue
        total = max(total_a, total_b)
        n, m = _balance(n, end - n - 1, total_a, total_b, weight, x, y, cost, left)
        _greedy_tree(n, m, cost, left, parent, flow, order, potential)
        _pivot_to_optimum(n, m, cost, parent, flow, order, potential, moved, mark)
        work = 0.0
        for node in order[1 : n + m]:
            work += flow[node] // _QUANTUM * cost[_edge(node, parent[node], n, m)]
        result[pair] += work * total / _RESOLUTION


@step()
def _edge(one: int, other: int, n: int, m: int) -> np.uint64:
    return _index(min(one, other)) * _index(m) + _index(max(one, other)) - _index(n)


@step()
def _load(cloud: np.ndarray, at: int, weight: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[int, float]:
    total = 0.0
    for row in range(len(cloud)):
        if cloud[row, 0] > 0:
            weight[at], x[at], y[at] = cloud[row, 0], cloud[row, 1], cloud[row, 2]
            total += cloud[row, 0]
            at += 1
    return at, total


@step()
def _balance(
    n: int,
    m: int,
    total_a: float,
    total_b: float,
    weight: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    cost: np.ndarray,
    left: np.ndarray,
) -> tuple[int, int]:
    """Fill the costs and integer weights. The lighter cloud gains a particle that is free to reach."""
    total = max(total_a, total_b)
    sources = n + (total_b - total_a > 1e-14 * total)
    sinks = m + (total_a - total_b > 1e-14 * total)
    for i in range(n):
        row, sink_x, sink_y = cost[i * sinks :], x[n + 1 :], y[n + 1 :]
        source_x, source_y = x[i], y[i]
        for j in range(m):
            across, along = source_x - sink_x[j], source_y - sink_y[j]
            row[j] = np.sqrt(across * across + along * along)
        if sinks > m:
            row[m] = 0.0
    for edge in range(n * sinks, sources * sinks):
        cost[edge] = 0.0
    weight[n], weight[n + 1 + m] = total_b - total_a, total_a - total_b

    excess, heaviest = 0, sources
    for i in range(sources):
        left[i] = max(1, int(weight[i] / total * _RESOLUTION)) * _QUANTUM + 1
        excess += left[i]
    for j in range(sinks):
        left[sources + j] = max(1, int(weight[n + 1 + j] / total * _RESOLUTION)) * _QUANTUM
        excess -= left[sources + j]
        if left[sources + j] > left[heaviest]:
            heaviest = sources + j
    left[heaviest] += excess
    return sources, sinks


@step()
def _greedy_tree(
    n: int,
    m: int,
    cost: np.ndarray,
    left: np.ndarray,
    parent: np.ndarray,
    flow: np.ndarray,
    order: np.ndarray,
    potential: np.ndarray,
) -> None:
    """Each source fills its nearest open sinks. A node that is used up hangs from the one that is not."""
    position = n + m - 1
    closed = potential[n:]
    for j in range(m):
        closed[j] = 0.0
    for i in range(n):
        row = cost[i * m :]
        while left[i] > 0:
            nearest, least = 0, np.inf
            for j in range(m):
                distance = row[j] + closed[j]
                if distance < least:
                    nearest, least = j, distance
            used, other = (i, n + nearest) if left[i] <= left[n + nearest] else (n + nearest, i)
            if used != i:
                closed[nearest] = np.inf
            parent[used], flow[used], order[position] = other, left[used], used
            left[other] -= left[used]
            left[used] = 0
            position -= 1
            order[0] = other
    parent[order[0]] = order[0]
    # An edge's reduced cost is cost - potential[source] + potential[sink].
    potential[order[0]] = 0.0
    for node in order[1 : n + m]:
        length = cost[_edge(node, parent[node], n, m)]
        potential[node] = potential[parent[node]] + (length if node < n else -length)


@step()
def _pivot_to_optimum(
    n: int,
    m: int,
    cost: np.ndarray,
    parent: np.ndarray,
    flow: np.ndarray,
    order: np.ndarray,
    potential: np.ndarray,
    moved: np.ndarray,
    mark: np.ndarray,
) -> None:
    """`order` lists parents before their children, which lets one pass find and shift a subtree."""
    sources, sinks, nodes, one = _index(n), _index(m), _index(n + m), _index(1)
    largest = 0.0
    for edge in range(n * m):
        largest = max(largest, cost[edge])
    root, row, stamp = order[0], _index(0), _index(0)
    for each in range(n + m):
        mark[each] = 0
    while True:
        gain, entering_row = -1e-13 * largest, nodes
        for scanned in range(n):
            least, start = np.inf, row * sinks
            for j in range(sinks):
                reduced = cost[start + j] + potential[sources + j]
                least = reduced if reduced < least else least
            least -= potential[row]
            entering_row = row if least < gain else entering_row
            gain = least if least < gain else gain
            row = row + one if row + one < sources else _index(0)
            if entering_row < nodes and scanned + 1 >= _ROWS_PER_BLOCK:
                break
        if entering_row == nodes:
            return
        source, sink, least = entering_row, sources, np.inf
        for j in range(sinks):
            reduced = cost[source * sinks + j] + potential[sources + j]
            sink = sources + j if reduced < least else sink
            least = reduced if reduced < least else least

        stamp += _index(2)
        node = source
        while node != root:
            mark[node] = stamp
            node = parent[node]
        mark[root] = stamp

        # Flow falls on the edges above sinks on the sink's side of the cycle, and above sources on the other.
        amount, leaving, apex = _MOST_FLOW, root, sink
        while mark[apex] != stamp:
            if (apex >= sources) & (flow[apex] < amount):
                amount, leaving = flow[apex], apex
            apex = parent[apex]
        node = source
        while node != apex:
            if (node < sources) & (flow[node] < amount):
                amount, leaving = flow[node], node
            node = parent[node]
        node = source
        while node != apex:
            flow[node] += -amount if node < sources else amount
            node = parent[node]
        node = sink
        while node != apex:
            flow[node] += amount if node < sources else -amount
            node = parent[node]

        # Turn the stem from the entering edge up to the leaving one over, and hang it on the other end.
        node, above, shift = (source, sink, gain) if leaving < sources else (sink, source, -gain)
        stem, count = stamp + one, _index(0)
        while True:
            old_parent, old_flow = parent[node], flow[node]
            parent[node], flow[node], mark[node], moved[count] = above, amount, stem, node
            count += one
            if node == leaving:
                break
            node, above, amount = old_parent, node, old_flow
        kept = one
        for position in range(one, nodes):
            node = order[position]
            in_stem = mark[node] == stem
            below = (mark[parent[node]] == stem) & ~in_stem
            mark[node] = stem if below else mark[node]
            order[kept], moved[count] = node, node
            kept += _index(~(in_stem | below))
            count += _index(below)
        for position in range(count):
            order[kept + position] = moved[position]
            potential[moved[position]] += shift
