include "lloyd.pxi"
