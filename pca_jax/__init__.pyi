from .data.cohort import Cohort as Cohort
from .data.cohort import Lesion as Lesion
from .data.crop import Crop as Crop
from .errors import InputError as InputError
from .evaluation.cross_validation import evaluate as evaluate
from .evaluation.result import Evaluation as Evaluation
from .evaluation.study import Study as Study
from .evaluation.study import sweep as sweep
from .evaluation.update import Update as Update
from .evaluation.update import evaluate_update as evaluate_update
from .evaluation.validation import Prediction as Prediction
from .evaluation.validation import predict as predict
from .features.network import network_features as network_features
from .features.patches import patches as patches
from .heads.adaboost import RealAdaBoostClassifier as RealAdaBoostClassifier
<<<<<<< HEAD
from .ops.perfusion import parker_input as parker_input
from .ops.perfusion import tofts_curve as tofts_curve
from .ops.perfusion_fit import fit_tofts as fit_tofts
from .ops.perfusion_fit import tofts_basis as tofts_basis
=======
from .heads.estimator import sklearn_head as sklearn_head
>>>>>>> d0c4303 (Take any scikit-learn classifier or Flax module as a stage)
from .recipes.options import override as override
from .recipes.search import plan_trials as plan_trials
from .recipes.synergy.estimators import CifarNetFeatures as CifarNetFeatures
from .recipes.synergy.estimators import DiscriminativeDictionary as DiscriminativeDictionary
from .report.check import check as check
from .report.lesions import write_lesions as write_lesions
from .report.maps import compute_maps as compute_maps
from .report.results import write_report as write_report
from .report.study import write_study_report as write_study_report
from .report.update import write_update_report as write_update_report
from .running.loading import cohort_from_arrays as cohort_from_arrays
from .running.loading import load_cohort as load_cohort
from .running.scoring import extract as extract
from .running.training import fit as fit
from .running.update import update as update
from .settings import Settings as Settings
from .settings import StudySettings as StudySettings
from .settings.fields import setting as setting
<<<<<<< HEAD
from .settings.maps import MapSettings as MapSettings
=======
from .settings.network import NetworkSettings as NetworkSettings
>>>>>>> d0c4303 (Take any scikit-learn classifier or Flax module as a stage)
from .stages import Chart as Chart
from .stages import Extractor as Extractor
from .stages import Features as Features
from .stages import Head as Head
from .stages import Recipe as Recipe
from .storage.model import Model as Model
from .storage.model import load as load
from .storage.model import save as save
