from semc.engine.cpu import native


def test_pythons_that_lay_objects_out_differently_do_not_share_a_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "cache_home", lambda: tmp_path)
    monkeypatch.setattr(native, "_generated", lambda spec: repr(native.OBJECT_LAYOUT).encode())
    for layout in (24, 16), (32, 16), (24, 16):
        monkeypatch.setattr(native, "OBJECT_LAYOUT", layout)
        assert native._object_code("a specification") == repr(layout).encode()
    assert len(list(tmp_path.glob("kernels/*"))) == 2
