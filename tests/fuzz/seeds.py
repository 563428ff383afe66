"""Writes the seed that no tool on Linux makes: a Mach-O file signed with entitlements."""
import plistlib
import struct

grants = plistlib.dumps({"com.apple.security.get-task-allow": True, "com.apple.security.app-sandbox": False})

directory = struct.pack(">13I", 0xFADE0C02, 60, 0x20200, 0x10000, *[0] * 8, 52) + b"OURTEAM\0"
entitlements = struct.pack(">2I", 0xFADE7171, 8 + len(grants)) + grants
size = 28 + len(directory) + len(entitlements)
signature = struct.pack(">7I", 0xFADE0CC0, size, 2, 0, 28, 5, 28 + len(directory)) + directory + entitlements
commands = struct.pack("<2I64s4I", 0x19, 72, b"__TEXT", 0x1D, 16, 120, size)
header = struct.pack("<8I", 0xFEEDFACF, 0x0100000C, 0, 2, 2, len(commands), 0, 0)

with open("macho/signed", "wb") as file:
    file.write(header + commands + signature)
