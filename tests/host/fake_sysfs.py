"""A stand-in for /sys/class/drm."""

from qwenstack.facts.host import GIB, MIB


def amd(device, revision, vram, gtt=16 * GIB, used=0):
    sizes = {"vram_total": vram, "vram_used": used, "gtt_total": gtt, "gtt_used": 0}
    files = {f"mem_info_{name}": size for name, size in sizes.items()}
    return {"vendor": "0x1002", "device": device, "revision": revision} | files


def intel(device, **files):
    return {"vendor": "0x8086", "device": device, "revision": "0x00"} | files


def strix_halo(vram, gtt):
    return amd("0x1586", "0xc1", vram, gtt)


RX_7900_XTX = amd("0x744c", "0xc8", 24560 * MIB, used=900 * MIB) | {"mem_info_vram_vendor": "samsung"}
RYZEN_GRAPHICS = amd("0x164e", "0xc1", 512 * MIB)


def install(folder, monkeypatch, *devices):
    """They are given in PCI order, and their nodes are numbered the other way round."""
    for slot, files in enumerate(devices):
        uevent = f"DRIVER=any\nPCI_SLOT_NAME=0000:{slot:02x}:00.0"
        for name, text in (files | {"uevent": uevent}).items():
            file = folder / f"drm/renderD{127 + len(devices) - slot}/device" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
    monkeypatch.setattr("qwenstack.host.drm.SYSFS", str(folder / "drm"))
