/* The instructions are those of the kernel's Documentation/networking/filter.rst. */
#include "agent/recorder/library/linux/bpf.h"

#include <stdbool.h>
#include <string.h>

struct machine {
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, struct sock_filter step, const struct seccomp_data *call, uint32_t *to)
{
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof *to)
        memcpy(to, (const char *)call + step.k, sizeof *to);
    else if (BPF_MODE(step.code) == BPF_MEM && step.k < BPF_MEMWORDS)
        *to = machine->memory[step.k];
    else if (BPF_MODE(step.code) == BPF_LEN)
        *to = sizeof *call;
    else if (BPF_MODE(step.code) == BPF_IMM)
        *to = step.k;
    else
        return false;
    return true;
}

static bool calculate(uint32_t *a, unsigned operation, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        *a += operand;
        return true;
    case BPF_SUB:
        *a -= operand;
        return true;
    case BPF_MUL:
        *a *= operand;
        return true;
    case BPF_DIV:
        *a = operand ? *a / operand : 0;
        return operand != 0;
    case BPF_AND:
        *a &= operand;
        return true;
    case BPF_OR:
        *a |= operand;
        return true;
    case BPF_XOR:
        *a ^= operand;
        return true;
    case BPF_LSH:
        *a <<= operand % 32;
        return true;
    case BPF_RSH:
        *a >>= operand % 32;
        return true;
    case BPF_NEG:
        *a = -*a;
        return true;
    default:
        return false;
    }
}

static uint32_t jump(struct sock_filter step, uint32_t a, uint32_t operand)
{
    unsigned test = BPF_OP(step.code);
    if (test == BPF_JA)
        return step.k;
    bool holds = test == BPF_JEQ   ? a == operand
                 : test == BPF_JGT ? a > operand
                 : test == BPF_JGE ? a >= operand
                                   : (a & operand) != 0;
    return holds ? step.jt : step.jf;
}

uint32_t vms_bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call)
{
    struct machine machine = {0};
    bool valid = true;
    for (size_t at = 0; valid && at < length; at++) {
        struct sock_filter step = program[at];
        unsigned kind = BPF_CLASS(step.code);
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        if (kind == BPF_RET)
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        if (kind == BPF_LD || kind == BPF_LDX)
            valid = load(&machine, step, call, kind == BPF_LD ? &machine.a : &machine.x);
        else if (kind == BPF_ST || kind == BPF_STX)
            machine.memory[step.k % BPF_MEMWORDS] = kind == BPF_ST ? machine.a : machine.x;
        else if (kind == BPF_ALU)
            valid = calculate(&machine.a, BPF_OP(step.code), operand);
        else if (kind == BPF_JMP)
            at += jump(step, machine.a, operand);
        else if (BPF_MISCOP(step.code) == BPF_TAX)
            machine.x = machine.a;
        else
            machine.a = machine.x;
    }
    return SECCOMP_RET_KILL;
}
