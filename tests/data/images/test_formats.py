import gzip
import tracemalloc
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from experiments.benchmarks.download import write_with_itk
from pca_jax.data.images import ImageFile
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from tests.data.writers import AT_CENTRE, FLIP, assert_same_volume, load, save, save_table, scan

SUFFIXES = [".nii", ".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr"]
VOLUME = scan()


def data_file(path):
    return max(path.parent.iterdir(), key=lambda file: file.stat().st_size)


def nifti(path, voxels=VOLUME.voxels, sform=FLIP @ VOLUME.affine, qform=None, unit="mm"):
    image = nibabel.Nifti1Image(voxels, None)
    image.header.set_sform(sform, int(sform is not None))
    image.header.set_qform(qform, int(qform is not None))
    image.header.set_xyzt_units(unit, "sec")
    nibabel.save(image, path / "image.nii")
    return path / "image.nii"


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_reads_what_itk_wrote(tmp_path, suffix, compress):
    path = write_with_itk(tmp_path / f"image{suffix}", VOLUME, compress)
    assert_same_volume(ImageFile(path).read(), VOLUME)


@pytest.mark.parametrize("dtype", "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split())  # noqa: SIM905
def test_metaimage_element_types(tmp_path, dtype):
    volume = Volume((VOLUME.voxels % 200 - 100 * (dtype[0] != "u")).astype(dtype), VOLUME.affine)
    assert_same_volume(ImageFile(save(tmp_path / "image.mha", volume)).read(), volume)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_file_is_refused_by_name(tmp_path, suffix):
    path = save(tmp_path / f"image{suffix}", VOLUME)
    file = data_file(path)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"image{suffix} .*damaged"):
        ImageFile(path).read()


@pytest.mark.parametrize("place", [-6, -900])  # in the checksum, and in the voxels
@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".mhd", ".nrrd"])
def test_one_wrong_byte_is_noticed(tmp_path, suffix, place):
    path = save(tmp_path / f"image{suffix}", VOLUME)
    content = bytearray(data_file(path).read_bytes())
    content[place if suffix.endswith(("gz", "nrrd")) else place + 4] ^= 0x10
    data_file(path).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        ImageFile(path).read()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_a_file_of_several_megabytes(tmp_path, suffix):
    volume = scan(shape=(192, 192, 19))
    assert_same_volume(ImageFile(save(tmp_path / f"image{suffix}", volume)).read(), volume)


def test_a_missing_data_file_is_named(tmp_path):
    path = save(tmp_path / "image.mhd", VOLUME)
    (tmp_path / "image.zraw").unlink()
    with pytest.raises(InputError, match=r"image\.zraw cannot be opened"):
        ImageFile(path).read()


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd"])
def test_non_finite_voxels_are_counted_and_masked(tmp_path, suffix):
    voxels = VOLUME.voxels.copy()
    voxels[0, 0, :3] = np.nan, np.inf, -np.inf
    read = ImageFile(save(tmp_path / f"image{suffix}", Volume(voxels, VOLUME.affine))).read()
    voxels[0, 0, :3] = np.nan
    np.testing.assert_array_equal(read.voxels, voxels)
    assert read.notes == ("3 non-finite voxels are masked",)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd"])
def test_a_huge_claim_is_refused_without_allocating(tmp_path, suffix):
    path = save(tmp_path / f"image{suffix}", VOLUME)
    if suffix == ".nii.gz":
        header = nibabel.load(path).header
        header.set_data_shape((2000, 2000, 2000))
        path.write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    else:
        path.write_bytes(path.read_bytes().replace(b"20 16 7", b"2000 2000 2000"))
    tracemalloc.start()
    with pytest.raises(InputError, match="claims 2000 x 2000 x 2000 voxels"):
        ImageFile(path).read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize("suffix", [".nii", ".mha", ".nrrd"])
@pytest.mark.parametrize("as_vector", [False, True])
def test_one_of_several_volumes_must_be_named(tmp_path, suffix, as_vector):
    images = [sitk.ReadImage(save(tmp_path / "one.mha", scan(seed))) for seed in range(3)]
    joined = sitk.Compose(images) if as_vector else sitk.JoinSeries(images)
    sitk.WriteImage(joined, path := tmp_path / f"image{suffix}")
    for channel in ("", "3", "b=1", "first"):
        with pytest.raises(InputError, match=r"several volumes.*adc_channel.*from 0 to 2\."):
            ImageFile(path, channel=channel, modality="adc").read()
    for seed in range(3):
        assert_same_volume(ImageFile(path, channel=str(seed)).read(), scan(seed))


def test_two_modalities_as_channels_of_one_file(tmp_path):
    both = np.stack([scan(0).voxels, scan(1).voxels], axis=-1)
    row = {"patient": "a", **AT_CENTRE, "t2": nifti(tmp_path, both), "adc": "image.nii"}
    (lesion,) = load(save_table(tmp_path, row | {"t2_channel": 0, "adc_channel": 1.0})).lesions
    assert lesion.scans == {"t2": scan(0).fingerprint(), "adc": scan(1).fingerprint()}


@pytest.mark.parametrize("is_slicers", [False, True])
def test_a_volume_is_named_by_its_b_value(tmp_path, is_slicers):
    volumes = np.stack([scan(seed).voxels for seed in range(3)], axis=-1)
    if is_slicers:
        header = {
            "space": "left-posterior-superior",
            "space directions": np.vstack([np.full(3, np.nan), VOLUME.affine[:3, :3].T]),
            "space origin": VOLUME.affine[:3, 3],
            "MultiVolume.FrameIdentifyingDICOMTagName": "GE.B-value",
            "MultiVolume.FrameLabels": "0.0,1400.0,800.0",
        }
        nrrd.write(str(path := tmp_path / "image.nrrd"), np.moveaxis(volumes, 3, 0), header)
        path.write_bytes(path.read_bytes().replace(b"\n\n", b"\nspace:=ras\n\n", 1))
    else:
        path = nifti(tmp_path, volumes)
        (tmp_path / "image.bval").write_text("0 1400 800\n")
    for channel in ("b=1400", "B1400", "1400", "1"):
        assert_same_volume(ImageFile(path, channel=channel).read(), scan(1))
    with pytest.raises(InputError, match=r"such as b=1400\. It has b = 0, 1400, 800"):
        ImageFile(path, modality="dwi").read()


@pytest.mark.parametrize("suffix", [".nii.gz", ".mhd", ".nhdr"])
def test_a_file_is_never_unpacked_far_past_its_declared_size(tmp_path, suffix):
    path = save(tmp_path / f"image{suffix}", VOLUME)
    content = zlib.decompress(data_file(path).read_bytes(), zlib.MAX_WBITS + 32)
    data_file(path).write_bytes(gzip.compress(content + bytes(2**25), 1))
    tracemalloc.start()
    with pytest.raises(InputError, match=rf"image{suffix} .*(damaged|far more)"):
        ImageFile(path).read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize("suffix", [".nii", ".mha"])
def test_a_trailing_axis_of_one_is_dropped(tmp_path, suffix):
    image = sitk.ReadImage(save(tmp_path / "one.mha", VOLUME))
    sitk.WriteImage(sitk.JoinSeries([image]), path := tmp_path / f"image{suffix}")
    assert_same_volume(ImageFile(path).read(), VOLUME)


def test_nrrd_in_ras_with_a_leading_list_axis(tmp_path):
    ras = FLIP @ VOLUME.affine
    header = {
        "space": "right-anterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), ras[:3, :3].T]),
        "space origin": ras[:3, 3],
    }
    nrrd.write(str(path := tmp_path / "image.nrrd"), VOLUME.voxels[None], header)
    assert_same_volume(ImageFile(path).read(), VOLUME)
    nrrd.write(str(path), VOLUME.voxels)
    with pytest.raises(InputError, match="does not say where it lies"):
        ImageFile(path).read()


def test_nifti_with_a_qform_alone_or_no_transform(tmp_path):
    path = nifti(tmp_path, sform=None, qform=FLIP @ VOLUME.affine)
    assert_same_volume(ImageFile(path).read(), VOLUME)
    with pytest.raises(InputError, match="both unset"):
        ImageFile(nifti(tmp_path, sform=None)).read()


def test_nifti_transforms_that_disagree_need_a_choice(tmp_path):
    moved = VOLUME.affine.copy()
    moved[2, 3] += 4
    path = nifti(tmp_path, qform=FLIP @ moved)
    with pytest.raises(InputError, match=r"4\.0 mm.*--cohort\.nifti_transform"):
        ImageFile(path).read()
    assert_same_volume(ImageFile(path, "sform").read(), VOLUME)
    assert_same_volume(ImageFile(path, "qform").read(), Volume(VOLUME.voxels, moved))


@pytest.mark.parametrize("shear", [1e-4, 0.5])
def test_a_sheared_nifti_is_accepted(tmp_path, shear):
    sheared = VOLUME.affine.copy()
    sheared[1, 2] += shear
    path = nifti(tmp_path, sform=FLIP @ sheared, qform=FLIP @ sheared)
    assert_same_volume(ImageFile(path).read(), Volume(VOLUME.voxels, sheared))


def test_nifti_in_metres(tmp_path):
    metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ FLIP @ VOLUME.affine
    assert_same_volume(ImageFile(nifti(tmp_path, sform=metres, unit="meter")).read(), VOLUME)
    with pytest.raises(InputError, match="unit of length"):
        ImageFile(nifti(tmp_path, sform=metres)).read()


def test_nifti_2_with_a_scale(tmp_path):
    image = nibabel.Nifti2Image(VOLUME.voxels.astype(np.int16), FLIP @ VOLUME.affine)
    image.header.set_slope_inter(0.5, 10)
    nibabel.save(image, path := tmp_path / "image.nii.gz")
    assert_same_volume(ImageFile(path).read(), Volume(VOLUME.voxels / 2 + 10, VOLUME.affine))
