# The learner's size, and whether that is enough.

float64 time            # s, on the clock of the joint states
int64 samples_seen
int64 samples_kept      # In the model, wherever its leaves are.
int64 samples_in_memory
int64 bytes_in_memory
int64 leaves_stored     # Times that the data manager has acknowledged a leaf.
int64 leaves_fetched    # Times that one has come back.
float64 data_ratio      # log(density of data / density needed) where the robot is; NaN before a plan.
