# Python's strings and sets on their way in, and the 64-bit codes of a set's elements.
#
# The code of a piece of text depends on its code points alone, and has its top bit set.

from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.set cimport PyAnySet_CheckExact
from cpython.unicode cimport (
    Py_UNICODE_ISSPACE, PyUnicode_1BYTE_KIND, PyUnicode_2BYTE_KIND, PyUnicode_DATA,
    PyUnicode_GET_LENGTH, PyUnicode_KIND,
)
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from snn_fast._core.compiler cimport prefetch
from snn_fast._core.mixing cimport GOLDEN, mix

from unicodedata import normalize


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

    ctypedef struct setentry:
        PyObject* key
        Py_hash_t hash

    ctypedef struct PySetObject:
        Py_ssize_t mask
        setentry* table

ctypedef fused character:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    AHEAD = 32  # elements between asking for one and needing it

cdef uint64_t TOP_BIT = 1ULL << 63
cdef long long LARGEST_OWN_CODE = (1LL << 53) - 1  # as in `element_code`


cdef inline void widen(const character* text, Py_ssize_t length, uint32_t* out) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(length):
        out[place] = text[place]


def measure_strings(list strings not None, int64_t[::1] offsets not None):
    """Write where each string will start. Returns the first row that is no str, or -1, and
    whether all are ASCII."""
    cdef Py_ssize_t row
    cdef bint is_ascii = True
    offsets[0] = 0
    for row in range(len(strings)):
        text = strings[row]
        if not isinstance(text, str):
            return row, False
        offsets[row + 1] = offsets[row] + PyUnicode_GET_LENGTH(text)
        is_ascii &= PyUnicode_IS_ASCII(text)
    return -1, is_ascii


def pack_strings(list strings not None, const int64_t[::1] offsets not None,
                 uint32_t[::1] out not None):
    """Write the code points of strings that `measure_strings` has just accepted."""
    cdef Py_ssize_t row, length
    for row in range(min(len(strings), offsets.shape[0] - 1)):
        text = strings[row]
        if not isinstance(text, str):
            raise ValueError("the strings changed while they were being read")
        length = min(PyUnicode_GET_LENGTH(text), offsets[row + 1] - offsets[row])
        if not length:
            continue
        if PyUnicode_KIND(text) == PyUnicode_1BYTE_KIND:
            widen(<const uint8_t*>PyUnicode_DATA(text), length, &out[offsets[row]])
        elif PyUnicode_KIND(text) == PyUnicode_2BYTE_KIND:
            widen(<const uint16_t*>PyUnicode_DATA(text), length, &out[offsets[row]])
        else:
            widen(<const uint32_t*>PyUnicode_DATA(text), length, &out[offsets[row]])


cdef inline uint64_t hash_bytes(const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef uint64_t total = size * GOLDEN, word = 0
    cdef Py_ssize_t place
    cdef bint is_long = size >= 8
    while size >= 8:
        memcpy(&word, data, 8)
        total = mix(total + word)
        data += 8
        size -= 8
    if is_long:  # the last eight bytes are all the text's own
        memcpy(&word, data + size - 8, 8)
        word = word >> 1 >> (63 - 8 * size)
    else:
        for place in range(size):
            word |= <uint64_t>data[place] << 8 * place
    return mix(total + word)


cdef inline bint code_plain(object element, uint64_t* out) except -1:
    """Code ASCII text or a small natural number, which calls no Python. False for all else."""
    cdef long long number
    cdef int overflow
    if isinstance(element, str) and PyUnicode_IS_ASCII(element):
        out[0] = TOP_BIT | hash_bytes(
            <const uint8_t*>PyUnicode_DATA(element), PyUnicode_GET_LENGTH(element)
        )
        return True
    if type(element) is not int:
        return False
    number = PyLong_AsLongLongAndOverflow(element, &overflow)
    out[0] = number
    return 0 <= number <= LARGEST_OWN_CODE


cdef inline const PySetObject* plain_set(object members) noexcept:
    return <const PySetObject*>members if PyAnySet_CheckExact(members) else NULL


cdef bint code_plain_set(object members, const PySetObject* coming, uint64_t* out,
                         Py_ssize_t room) except -1:
    """The set's table is read directly, so that many elements are on their way from memory at once.

    `out` first holds their addresses, and needs one place more than there are elements.
    """
    cdef const PySetObject* table = plain_set(members)
    cdef const setentry* entry
    cdef Py_ssize_t place, count = 0
    if table == NULL or len(members) >= room:
        return False
    for place in range(table.mask + 1):
        entry = table.table + place
        out[count] = <size_t>entry.key
        count += (entry.key != NULL) & (entry.hash != -1)  # neither empty nor deleted
    for place in range(-AHEAD, count):
        if place + AHEAD < count:
            prefetch(<const char*><size_t>out[place + AHEAD])
            prefetch(<const char*><size_t>out[place + AHEAD] + 60)
        if place < 0:
            continue
        if coming != NULL:  # four entries are a cache line
            prefetch(coming.table + (4 * place & coming.mask))
        if not code_plain(<object><PyObject*><size_t>out[place], out + place):
            return False
    return True


def code_sets(list sets not None, other_code, uint64_t[::1] out not None):
    """Write the codes of every set's elements in turn. Composed and decomposed accents agree.

    A small natural number is its own code. `other_code` gives those of all but these and text.
    """
    cdef Py_ssize_t row, room, used = 0
    cdef const PySetObject* coming
    cdef bytes encoded
    for row, members in enumerate(sets):
        room, coming = out.shape[0] - used, plain_set(sets[min(row + 1, len(sets) - 1)])
        if room and code_plain_set(members, coming, &out[used], room):
            used += len(members)
            continue
        for element in members:
            if used == out.shape[0]:
                raise ValueError("a set grew while it was being read")
            if code_plain(element, &out[used]):
                pass
            elif isinstance(element, str):
                encoded = normalize("NFC", element).encode("utf-8", "surrogatepass")
                out[used] = TOP_BIT | hash_bytes(encoded, len(encoded))
            else:
                out[used] = other_code(element)
            used += 1
    if used < out.shape[0]:
        raise ValueError("a set shrank while it was being read")


def sort_sets(values, int64_t[::1] offsets not None):
    """Sort each run of uint64 `values`, and close it up on its distinct ones, all in place."""
    cdef uint64_t[::1] codes = values
    cdef Py_ssize_t item, i, place, moved, start = 0, stop, first, used = 0
    cdef uint64_t code
    for item in range(offsets.shape[0] - 1):
        stop = offsets[item + 1]
        if stop - start > 16:
            values[start:stop].sort()
        first = used
        for i in range(start, stop):  # an insertion sort, which has nothing to do in a long run
            code = codes[i]
            place = used
            while place > first and codes[place - 1] > code:
                place -= 1
            if place > first and codes[place - 1] == code:
                continue
            for moved in range(used, place, -1):
                codes[moved] = codes[moved - 1]
            codes[place] = code
            used += 1
        offsets[item + 1] = used
        start = stop


cdef inline uint64_t fold_in(uint64_t total, uint64_t value) noexcept nogil:
    return mix(total + value) + GOLDEN


def split_words(const uint32_t[::1] text not None, const int64_t[::1] offsets not None,
                uint64_t[::1] out not None, int64_t[::1] out_offsets not None):
    """Write a hash of each word, which is what lies between white space."""
    cdef Py_ssize_t item, place, used = 0
    cdef uint64_t total
    out_offsets[0] = 0
    for item in range(offsets.shape[0] - 1):
        total = 0
        for place in range(offsets[item], offsets[item + 1]):
            if not Py_UNICODE_ISSPACE(<Py_UCS4>text[place]):
                total = (total ^ text[place]) * GOLDEN + (total >> 40) + 1
            elif total:
                out[used] = total
                used += 1
                total = 0
        if total:
            out[used] = total
            used += 1
        out_offsets[item + 1] = used


ctypedef fused token:
    uint32_t
    uint64_t


def code_windows(const token[::1] tokens not None, const int64_t[::1] offsets not None,
                 Py_ssize_t size, uint64_t[::1] out not None, int64_t[::1] out_offsets not None):
    """Write a code for every `size` tokens in a row. An item with fewer, but some, has one code."""
    cdef Py_ssize_t item, start, place, width, used = 0
    cdef uint64_t total
    with nogil:
        out_offsets[0] = 0
        for item in range(offsets.shape[0] - 1):
            width = min(size, offsets[item + 1] - offsets[item])
            if width:
                for start in range(offsets[item], offsets[item + 1] - width + 1):
                    total = GOLDEN
                    for place in range(start, start + width):
                        total = fold_in(total, tokens[place])
                    out[used] = total | TOP_BIT
                    used += 1
            out_offsets[item + 1] = used


def fold_codes(const uint64_t[::1] codes not None, uint16_t[::1] out not None, Py_ssize_t start,
               Py_ssize_t stop):
    """Give each code one of 2**16 table rows."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(start, stop):
            out[i] = (codes[i] * GOLDEN) >> 48
