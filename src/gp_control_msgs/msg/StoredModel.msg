# A model in the leaf store, as at its last checkpoint.

string robot
string model            # Empty for an unnamed run.
int64 leaves
int64 samples
int64 size_bytes
float64 updated         # s since 1970
