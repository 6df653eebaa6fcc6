# The tree as a division of all space, for items that it was not built on.
#
# A node's cuts are the outer rims of its lower children. They send any item to one child, which
# finds a query's home, and routes rows to partitions when the tree was built on a sample.

cdef struct Cuts:
    double first
    double second[2]  # in each half
    Py_ssize_t last  # the last child that exists


cdef inline Cuts cuts_of(TreeNodes nodes, Py_ssize_t height, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t node = nodes.node(height, start), half
    cdef Cuts cuts
    cuts.last = min(3, (nodes.n_points - 1 - start) // child_size(height))
    cuts.first = INFINITY
    if cuts.last >= 2:
        cuts.first = max(nodes.shells[node, 0, 0, 1], nodes.shells[node, 1, 0, 1])
    for half in range(2):
        cuts.second[half] = nodes.shells[node, 2 * half, 1, 1] if cuts.last > 2 * half else INFINITY
    return cuts


cdef int send_down(Measure measure, TreeNodes nodes, Py_ssize_t height, Py_ssize_t start,
                   Py_ssize_t lowest, int32_t* queries, int32_t* spare, Py_ssize_t count,
                   int32_t* homes) except -1 nogil:
    """Sort the queries among a node's children, keeping their order, and go on down."""
    cdef double first[WIDTH]
    cdef double second[WIDTH]
    cdef int64_t children[WIDTH]
    cdef Py_ssize_t ends[4]
    cdef Py_ssize_t size = child_size(height), node = nodes.node(height, start)
    cdef Py_ssize_t done = 0, lane, child, i
    cdef Cuts cuts = cuts_of(nodes, height, start)
    cdef double low_cut = cuts.second[0], high_cut = cuts.second[1]
    for child in range(4):
        ends[child] = 0
    while done < count:
        measure.take(queries + done, min(WIDTH, count - done))
        measure.spans(nodes.vantages[node, 0], first)
        measure.spans(nodes.vantages[node, 1], second)
        for lane in range(WIDTH):
            children[lane] = (
                2 + (second[lane] > high_cut) if first[lane] > cuts.first
                else 0 + (second[lane] > low_cut)
            )
        for lane in range(measure.n_lanes):
            homes[done + lane] = children[lane]
            ends[children[lane]] += 1
        done += measure.n_lanes
    done = 0
    for child in range(4):
        done, ends[child] = done + ends[child], done
    for i in range(count):
        spare[ends[homes[i]]] = queries[i]
        ends[homes[i]] += 1
    memcpy(queries, spare, count * sizeof(int32_t))
    done = 0
    for child in range(4):
        if height == lowest:
            for i in range(done, ends[child]):
                homes[i] = start + child * size
        elif ends[child] > done:
            send_down(measure, nodes, height - 1, start + child * size, lowest, queries + done,
                      spare + done, ends[child] - done, homes + done)
        done = ends[child]
    return 0


def find_homes(Measure measure not None, TreeNodes nodes not None, Py_ssize_t lowest,
               int32_t[::1] queries not None, int32_t[::1] homes not None):
    """Put `queries` in tree order, and give each the start of its subtree below `lowest`."""
    cdef int32_t[::1] spare = np.empty(queries.shape[0], np.int32)
    with nogil:
        send_down(measure, nodes, nodes.top, 0, lowest, &queries[0], &spare[0], queries.shape[0],
                  &homes[0])


cdef Py_ssize_t reach_down(Measure measure, TreeNodes nodes, Py_ssize_t height, Py_ssize_t start,
                           Py_ssize_t lowest, const double* radii, uint32_t lanes,
                           int64_t* out) except -1 nogil:
    cdef double first[WIDTH]
    cdef double second[WIDTH]
    cdef double shell[4]
    cdef Py_ssize_t size = child_size(height), node = nodes.node(height, start)
    cdef Py_ssize_t child, lane, n_found = 0
    cdef Cuts cuts = cuts_of(nodes, height, start)
    cdef double gap, inward = 1 - 3 * measure.error, outward = 1 + 3 * measure.error
    cdef uint64_t reached
    measure.spans(nodes.vantages[node, 0], first)
    measure.spans(nodes.vantages[node, 1], second)
    for child in range(cuts.last + 1):
        shell[0] = cuts.first * inward if child >= 2 else 0
        shell[1] = INFINITY if child >= 2 else cuts.first * outward
        shell[2] = cuts.second[child // 2] * inward if child % 2 else 0
        shell[3] = INFINITY if child % 2 else cuts.second[child // 2] * outward
        reached = 0
        for lane in range(WIDTH):
            gap = shell_gap(shell, first[lane], second[lane])
            reached |= <uint64_t>(gap <= radii[lane]) << lane
        reached &= lanes
        if reached and height > lowest:
            n_found += reach_down(measure, nodes, height - 1, start + child * size, lowest, radii,
                                  reached, out + 3 * n_found)
        elif reached:
            out[3 * n_found], out[3 * n_found + 1] = start // size + child, measure.query[0]
            out[3 * n_found + 2] = reached
            n_found += 1
    return n_found


def find_reached(Measure measure not None, TreeNodes nodes not None, Py_ssize_t lowest,
                 const double[::1] reaches not None, Py_ssize_t start, Py_ssize_t stop,
                 int64_t[:, ::1] out not None):
    """Find the subtrees below `lowest` to which an item within a query's reach could be sent.

    Each row written is a subtree's number, a tile's first query and a bit for each of its lanes
    that reach there. `out` needs a row for every subtree and tile. Returns the rows written.
    """
    cdef double radii[WIDTH]
    cdef Py_ssize_t lane, query, n_found = 0
    with nogil:
        while start < stop:
            measure.take_run(start, min(WIDTH, stop - start))
            for lane in range(WIDTH):
                query = measure.query[lane]
                radii[lane] = measure.radius(reaches[query] * WITHIN, query)
            n_found += reach_down(measure, nodes, nodes.top, 0, lowest, radii,
                                  first_bits(measure.n_lanes), &out[n_found, 0])
            start += WIDTH
    return n_found
