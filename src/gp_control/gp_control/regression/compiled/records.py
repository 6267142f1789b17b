"""The model as compiled code sees it. Comments give the shapes behind the pointers.

A *group* is a set of outputs with one kernel and one noise level, and so one factorisation: either
all outputs, or one each. `stride` and the trend's `stride` are sizes padded for `simd`.
"""

from gp_control.regression.compiled.native import Float, Floats, Int, Ints, Struct

NONE = -1
OWNED = -1.0
NEEDED = -0.5
SPLITS_A_SAMPLE = 2
LARGEST = 1e100  # for any number in a sample: squares and their products must not overflow
RBF, MATERN_12, MATERN_32, MATERN_52, POLYNOMIAL = range(5)
MIXTURE, PRODUCT, COMMITTEE = range(3)
DONE, BAD_INPUT, NEEDS_ROOM, EVICTED, KERNEL_FAILED = range(5)

# A kernel is a sum of terms, each a product of these.
FACTOR = Struct(
    kind=Int,
    scale=Float,
    offset=Float,
    power=Int,
    ends_term=Int,
    count=Int,
    columns=Ints,  # (count,) the inputs that it reads
    weights=Floats,  # (count,) their inverse squared lengthscales, or their variances
)

NODE = Struct(
    column=Int,  # the input that it splits; NONE in a leaf
    position=Float,
    reach=Float,  # half the width of the overlap
    low=Int,  # the lower child; the upper one follows it
    shortcut=Int,  # a far descendant, or 0
    box=Int,  # where in the tree's boxes the shortcut's is
    block=Int,  # where a leaf's samples are; NONE if evicted
    size=Int,
    owned=Int,  # how many of a leaf's samples lie in its own cell
    revision=Int,
    parent=Int,
    depth=Int,
    rank=Int,  # steps to the nearest leaf below
    first_reach=Float,
)

TREE = Struct(
    inputs=Int,
    smooth=Int,
    count=Int,
    room=Int,
    box_count=Int,
    nodes=Int,  # (room,) of NODE
    boxes=Floats,  # (room / 16 + 1, 2, inputs)
    found=Ints,  # (room,) the leaves of the last search
    weights=Floats,  # (room,) and their weights
    marks=Ints,  # (room,) scratch, zero between calls
)

# A sample keeps its slot, while its row in the factor moves up as others leave.
LEAF = Struct(
    node=Int,
    factored_at=Int,  # the model's `generation` when `factor` was computed
    solved_at=Int,  # the model's `changes` when `coefficients` was computed
    order=Ints,  # (stride,) the slot of each row
    inputs=Floats,  # (inputs, stride)
    targets=Floats,  # (outputs, stride), less the prior mean
    factor=Floats,  # (groups, factor_size), see `cholesky`
    extra_variance=Floats,  # (groups, stride) on top of the model's noise
    distance=Floats,  # (stride,) of a borrowed sample from `centre`, squared; NEEDED; or OWNED
    serial=Ints,  # (stride,) how many samples the model had seen before this one
    centre=Floats,  # (inputs,)
    coefficients=Floats,  # (outputs, stride) K⁻¹(y − Φw)
    features=Floats,  # (outputs, capacity, trend stride)
)

TREND = Struct(
    size=Int,
    stride=Int,
    mean=Floats,  # (stride,)
    root=Floats,  # (size, stride) S, with covariance SᵀS
    projection=Floats,  # (stride,) scratch
    gain=Floats,  # (stride,) scratch
)

MODEL = Struct(
    inputs=Int,
    outputs=Int,
    groups=Int,
    capacity=Int,
    stride=Int,
    factor_size=Int,
    block_size=Int,
    aggregation=Int,
    recipe=Int,
    overlap=Float,
    redundancy=Float,
    memory=Int,
    leaf_limit=Int,
    noise=Floats,  # (groups,) variances
    prior_mean=Floats,  # (outputs,) for the calls on one point
    generation=Int,  # counts changes of hyperparameters
    changed_at=Ints,  # (groups,) the generation of each group's
    metric=Int,  # a FACTOR on all inputs: the lengthscales that the tree splits by
    factors=Int,  # FACTORs of all groups
    first_factor=Ints,  # (groups + 1,)
    callback=Int,  # evaluates the kernel of a group that has no factors
    tree=Int,
    trend=Int,
    leaves=Int,  # (blocks,) of LEAF
    free=Ints,  # (blocks,) a stack of unused blocks
    free_count=Int,
    resident=Int,
    seen=Int,
    changes=Int,
    random=Int,
    failed=Int,
    # The sample or query in hand.
    point=Floats,  # (inputs,)
    target=Floats,  # (outputs,)
    extra_variance=Floats,  # (groups,)
    features=Floats,  # (outputs, trend stride)
    # What the leaf in hand says of it.
    prior=Floats,  # (groups,) k(z, z)
    variance=Floats,  # (groups,) k(z, z) − kᵀK⁻¹k
    by_row=Floats,  # (groups, stride) K⁻¹k
    by_slot=Floats,  # (groups, stride) K⁻¹k
    residual=Floats,  # (trend stride,) φ − ΦᵀK⁻¹k
    # Scratch.
    covariances=Floats,  # (stride,)
    term=Floats,  # (stride,)
    work=Floats,  # (stride,)
    sums=Floats,  # (outputs, 4)
    box=Floats,  # (2, inputs)
)

factor_at, node_at, tree_at = FACTOR.at, NODE.at, TREE.at
leaf_at, trend_at, model_at = LEAF.at, TREND.at, MODEL.at
