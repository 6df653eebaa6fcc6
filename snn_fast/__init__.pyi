from . import datasets as datasets
from . import plot as plot
from .api.diagnostics import ClusteringWarning as ClusteringWarning
from .api.kmeans import StreamingKMeans as StreamingKMeans
from .api.kmedians import StreamingKMedians as StreamingKMedians
from .api.loading import load as load
from .api.mvp_tree import MVPTree as MVPTree
from .api.neighbor_table import NeighborTable as NeighborTable
from .api.neighbor_table import neighbor_table as neighbor_table
from .api.sampled_snn import SampledSNN as SampledSNN
from .api.snn import SNN as SNN
from .data.files import open_file as open_file

__version__: str
