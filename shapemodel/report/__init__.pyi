from .analysis import analysis_page as analysis_page
from .check import check_page as check_page
from .dataset_inspection import inspect_dataset as inspect_dataset
from .fit import fit_page as fit_page
from .fit import slimmed as slimmed
from .model import model_page as model_page
from .validation import validation_page as validation_page
