"""Writes the stubs through which libbergy.so calls a library that it has not loaded yet.

Usage: deferred_calls.py NM OUTPUT LIBRARY OBJECT...

Every function that the objects define gets a stub of the same name, which jumps through a slot. At first the slot leads
to `bergy_bind` (src/base/deferred.cc), which loads LIBRARY and fills the slot. x86-64, System V.
"""

import subprocess
import sys
from pathlib import Path

INTEGER_ARGUMENTS = ["rdi", "rsi", "rdx", "rcx", "r8", "r9", "rax"]
VECTOR_ARGUMENTS = [f"xmm{n}" for n in range(8)]
FRAME = 16 * len(VECTOR_ARGUMENTS) + 8 * len(INTEGER_ARGUMENTS)  # with the return address, a multiple of 16


def functions(nm: str, objects: list[str]) -> list[str]:
    listing = subprocess.run([nm, "--defined-only", "--extern-only", *objects], stdout=subprocess.PIPE, check=True)
    symbols = (line.split() for line in listing.stdout.decode().splitlines())
    return sorted({symbol[2] for symbol in symbols if symbol[1:2] == ["T"]})


def binder(library: str) -> str:
    """Is entered with the slot's address in r11, and the caller's arguments still in place."""
    places = [(f"%{name}", "movups", 16 * n) for n, name in enumerate(VECTOR_ARGUMENTS)]
    places += [(f"%{name}", "movq", 16 * len(VECTOR_ARGUMENTS) + 8 * n) for n, name in enumerate(INTEGER_ARGUMENTS)]
    save = "\n".join(f"  {move} {register}, {at}(%rsp)" for register, move, at in places)
    restore = "\n".join(f"  {move} {at}(%rsp), {register}" for register, move, at in places)
    return f"""\
.section .note.GNU-stack, "", @progbits
.section .rodata
.Llibrary: .asciz "{library}"
.text
.Lbind:
  .cfi_startproc
  subq ${FRAME}, %rsp
  .cfi_adjust_cfa_offset {FRAME}
{save}
  leaq .Llibrary(%rip), %rdi
  movq %r11, %rsi
  call bergy_bind@PLT
  movq %rax, %r11
{restore}
  addq ${FRAME}, %rsp
  .cfi_adjust_cfa_offset -{FRAME}
  jmp *%r11
  .cfi_endproc
"""


def stub(number: int, name: str) -> str:
    return f"""\
.section .rodata
.Lname{number}: .asciz "{name}"
.data
.balign 8
.Lslot{number}: .quad .Lbind, .Lname{number}
.text
.globl {name}
.type {name}, @function
{name}:
  leaq .Lslot{number}(%rip), %r11
  jmp *(%r11)
"""


def main(nm: str, output: str, library: str, *objects: str) -> None:
    text = binder(library) + "".join(
        stub(*item) for item in enumerate(functions(nm, [o for o in objects if o.endswith(".o")]))
    )
    path = Path(output)
    if not path.exists() or path.read_text() != text:  # else everything would be linked again
        path.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
