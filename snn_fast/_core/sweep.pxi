# Lloyd's pass where the centres are so few and narrow that groups would cost more than they save.
#
# A row keeps one bound: how much nearer its own centre is than any other (Hamerly, SDM 2010). Rows
# for which that has run out lie across the lanes and meet every centre. A key is a squared distance
# whose low bits give way to the centre's number, so a lane's two lowest need only min and max.

cdef enum:
    STRETCH = 256  # rows that go through each stage together
    PITCH = STRETCH + 16  # between their columns, which then fall in different cache sets
    UNSURE = -2


cdef void sweep_tile(const float* tile, const float* centers, Py_ssize_t k, Py_ssize_t width,
                     int32_t mask, int32_t* firsts, int32_t* seconds) noexcept nogil:
    cdef float sums[GROUP][WIDTH]
    cdef int32_t first[WIDTH]
    cdef int32_t second[WIDTH]
    cdef float value, gap
    cdef int32_t key, name, start = 0
    cdef Py_ssize_t center, column, lane
    for lane in range(WIDTH):
        first[lane] = second[lane] = INT32_MAX
    while start < k:
        for center in range(GROUP):
            for lane in range(WIDTH):
                sums[center][lane] = 0
        for column in range(width):
            for lane in range(WIDTH):
                value = tile[column * PITCH + lane]
                for center in range(GROUP):
                    gap = value - centers[center * width + column]
                    sums[center][lane] = multiply_add(gap, gap, sums[center][lane])
        for center in range(GROUP):
            name = start + center
            for lane in range(WIDTH):
                key = to_key(sums[center][lane]) & ~mask | name
                second[lane] = min(second[lane], max(first[lane], key))
                first[lane] = min(first[lane], key)
        start += GROUP
        centers += GROUP * width
    memcpy(firsts, first, sizeof(first))
    memcpy(seconds, second, sizeof(second))


cdef void take_stretch(LloydPass self, const real* rows, const int32_t* active, Py_ssize_t count,
                       float* lengths) noexcept nogil:
    """Lay rows out in the frame, column by column, and note their squared lengths."""
    cdef real raw[4][STRETCH]
    cdef const real* source
    cdef float* out
    cdef Py_ssize_t width = self.width, first = 0, n_columns, column, i
    cdef double origin, zoom = self.zoom
    cdef float value
    for i in range(count):
        lengths[i] = 0
    while first < width:
        n_columns = min(4, width - first)
        for i in range(count):
            source = rows + active[i] * width + first
            for column in range(4):
                raw[column][i] = source[min(column, n_columns - 1)]
        for column in range(n_columns):
            origin, out = self.origin[first + column], &self.values[0, 0] + (first + column) * PITCH
            for i in range(count):
                value = out[i] = framed(raw[column][i], origin, zoom)
                lengths[i] = multiply_add(value, value, lengths[i])
        first += 4


cdef Py_ssize_t sweep_stretch(LloydPass self, const real* rows, const int32_t* active,
                              Py_ssize_t n_active, const double* weights,
                              double* sums) noexcept nogil:
    """Label the first stretch of these rows afresh, and return how many labels changed."""
    cdef float lengths[STRETCH]
    cdef int32_t first[STRETCH]
    cdef int32_t second[STRETCH]
    cdef int32_t* changed = self.waiting
    cdef int32_t* labels = &self.labels[0]
    cdef float* leads = &self.bounds[0, 0]
    cdef Py_ssize_t width = self.width, k = self.centers.shape[0], i = 0, row
    cdef Py_ssize_t count = min(n_active, STRETCH), ahead, n_open = 0, n_changed = 0
    cdef int32_t mask = GROUP - 1, label
    cdef float near, far, below = self.below, above = self.above
    while mask < k - 1:
        mask = 2 * mask + 1
    take_stretch(self, rows, active, count, lengths)
    while i < count:
        for ahead in range(STRETCH + i, min(STRETCH + i + WIDTH, n_active)):
            prefetch(rows + active[ahead] * width)
        sweep_tile(&self.values[0, 0] + i, &self.center_rows[0, 0], k, width, mask,
                   first + i, second + i)
        i += WIDTH
    for i in range(count):
        near = sqrtf(float_of(first[i] | mask)) * above + <float>1e-17
        near += sqrtf(lengths[i]) * <float>2.0 ** -21
        far = min(sqrtf(float_of(second[i] & ~mask)) * below, CLAMP / 4)
        lengths[i] = (far - near) * DOWN if lengths[i] < CLAMP * CLAMP / 16 else 0
        first[i] = first[i] & mask if lengths[i] > 0 else UNSURE
    for i in range(count):
        leads[active[i]], changed[n_open] = lengths[i], i
        n_open += first[i] != labels[active[i]]
    for i in range(n_open):
        row, label = active[changed[i]], first[changed[i]]
        if label == UNSURE:
            label = nearest_exactly(self, rows + row * width, 0, 0, k)
        if label != labels[row]:
            move_row(sums, rows, row, width, weights, labels[row], label)
            labels[row], n_changed = label, n_changed + 1
    return n_changed


cdef Py_ssize_t sweep(LloydPass self, const real* rows, Py_ssize_t n_rows, bint fresh,
                      const double* weights, double* sums) noexcept nogil:
    cdef int32_t* active = self.active
    cdef int32_t* labels = &self.labels[0]
    cdef float* leads = &self.bounds[0, 0]
    cdef const float* drifts = &self.notes[2, 0]
    cdef float own[STRETCH]
    cdef float drift = self.group_drifts[0]
    cdef Py_ssize_t start = 0, stop, row, n_active = 0, n_changed = 0
    while start < n_rows:
        stop = min(start + STRETCH, n_rows)
        if fresh:
            for row in range(start, stop):
                labels[row], active[n_active + row - start] = -1, row
            n_active += stop - start
        else:
            for row in range(start, stop):
                own[row - start] = drifts[labels[row]]
            for row in range(start, stop):
                leads[row] = leads[row] * DOWN - (own[row - start] + drift) * UP
            n_active = list_spent(leads, start, stop, active, n_active)
        while n_active >= 2 * STRETCH or n_active and stop == n_rows:
            n_changed += sweep_stretch(self, rows, active, n_active, weights, sums)
            row = min(n_active, STRETCH)
            n_active -= row
            memmove(active, active + row, n_active * sizeof(int32_t))
        start = stop
    return n_changed
