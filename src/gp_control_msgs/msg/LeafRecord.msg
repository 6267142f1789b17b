# One revision of a leaf of the learned model.

int64 id
int64 revision
int64 samples
uint8[] data            # Its arrays, encoded like a model file.
