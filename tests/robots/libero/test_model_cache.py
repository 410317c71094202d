import mujoco
import pytest
from PIL import Image

from robots.libero.model_cache import KEPT_SCENES, TextureFile, cache_folder, compiled


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "wood.png"
    Image.new("RGB", (4, 4), "red").save(path)
    return path


def ball(picture, radius=1):
    textures = "".join(
        f'<texture name="{n}" type="2d" file="{picture}"/><material name="{n}" texture="{n}"/>'
        for n in ("used", "spare")
    )
    geom = f'<geom size="{radius}" material="used"/>'
    return f"<mujoco><asset>{textures}</asset><worldbody>{geom}</worldbody></mujoco>"


def test_a_second_launch_compiles_nothing(picture, tmp_path, monkeypatch):
    compiled(ball(picture), tmp_path / "cache")
    monkeypatch.delattr(mujoco.MjModel, "from_xml_string")
    model = compiled(ball(picture), tmp_path / "cache")
    assert model.tex_width.tolist() == [4, 2]
    assert model.tex_data[:3].tolist() == [255, 0, 0]


def test_a_changed_asset_is_compiled_again(picture, tmp_path):
    compiled(ball(picture), tmp_path / "cache")
    Image.new("RGB", (8, 8), "blue").save(picture)
    compiled(ball(picture), tmp_path / "cache")
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_a_damaged_or_unwritable_cache_is_passed_over(picture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compiled(ball(picture), tmp_path / "cache")
    (stored,) = (tmp_path / "cache").iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(whole[: len(whole) // 2])
    assert compiled(ball(picture), tmp_path / "cache").ngeom == 1
    assert stored.stat().st_size == len(whole)
    assert compiled(ball(picture), picture / "below a file").ngeom == 1


def test_a_scene_with_a_zeroed_middle_is_compiled_again(picture, tmp_path):
    compiled(ball(picture), tmp_path / "cache")
    (stored,) = (tmp_path / "cache").iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(whole.replace(bytes([255, 0, 0] * 16), bytes(48)))
    assert stored.read_bytes() != whole
    assert compiled(ball(picture), tmp_path / "cache").tex_data[0] == 255
    assert stored.read_bytes() == whole


def test_only_a_few_scenes_are_kept(picture, tmp_path):
    for radius in range(1, KEPT_SCENES + 3):
        assert compiled(ball(picture, radius), tmp_path / "cache").geom_size[0, 0] == radius
    assert len(list((tmp_path / "cache").iterdir())) == KEPT_SCENES


def test_the_cache_can_be_moved_or_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("RPENT_CACHE_DIR", str(tmp_path))
    assert cache_folder() == tmp_path / "scenes"
    monkeypatch.setenv("RPENT_CACHE_DIR", "")
    assert cache_folder() is None


def test_a_loader_gets_the_images_in_use_and_the_model_gets_blanks(picture):
    files = {}
    assert compiled(ball(picture), None, files.update).tex_width.tolist() == [2, 2]
    assert files == {"used": TextureFile(picture, cube=False)}
