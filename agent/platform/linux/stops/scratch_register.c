/* Any call may change x17, since a linker's veneer uses it. So it is free if every path reaches a call or a return
 * without an instruction that could name it. The encodings are those of Arm's A64 instruction set. */
#include "agent/platform/linux/stops/scratch_register.h"

enum { SCRATCH = 17, MOST_INSTRUCTIONS = 256, INSTRUCTION = 4 };
/* The places in an instruction that can name a register, by their lowest bits. */
enum { RD = 1 << 0, RN = 1 << 5, RA = 1 << 10, RM = 1 << 16 };

enum flow { GOES_ON, MAY_BRANCH, BRANCHES, LEAVES, UNKNOWN_FLOW };

/* The first that matches applies. */
static const struct form {
    uint32_t mask, bits, registers;
    enum flow flow;
    unsigned offset_shift, offset_width;
} forms[] = {
    {0xfc000000, 0x94000000, 0, LEAVES, 0, 0},             /* bl */
    {0xfffffc1f, 0xd63f0000, RN, LEAVES, 0, 0},            /* blr */
    {0xfffff000, 0xd65f0000, RN, LEAVES, 0, 0},            /* ret, retaa, retab */
    {0xfe000000, 0xd6000000, 0, UNKNOWN_FLOW, 0, 0},       /* br and the like */
    {0xfc000000, 0x14000000, 0, BRANCHES, 0, 26},          /* b */
    {0xff000000, 0x54000000, 0, MAY_BRANCH, 5, 19},        /* b.cond */
    {0x7e000000, 0x34000000, RD, MAY_BRANCH, 5, 19},       /* cbz, cbnz */
    {0x7e000000, 0x36000000, RD, MAY_BRANCH, 5, 14},       /* tbz, tbnz */
    {0xffffff1f, 0xd503211f, 0, UNKNOWN_FLOW, 0, 0},       /* pacia1716 and the like, which imply it */
    {0xfffff01f, 0xd503201f, 0, GOES_ON, 0, 0},            /* other hints */
    {0xfe000000, 0xd4000000, RD, GOES_ON, 0, 0},           /* svc, mrs and barriers */
    {0x1c000000, 0x14000000, 0, UNKNOWN_FLOW, 0, 0},       /* branches that are newer than this table */
    {0x1f000000, 0x10000000, RD, GOES_ON, 0, 0},           /* adr, adrp */
    {0x1f800000, 0x12800000, RD, GOES_ON, 0, 0},           /* movz, movn, movk */
    {0x1f800000, 0x13800000, RD | RN | RM, GOES_ON, 0, 0}, /* extr */
    {0x1c000000, 0x10000000, RD | RN, GOES_ON, 0, 0},      /* other arithmetic with a constant */
    {0x3b000000, 0x39000000, RD | RN, GOES_ON, 0, 0},      /* ldr and str with an offset */
    {0x3a000000, 0x28000000, RD | RN | RA, GOES_ON, 0, 0}, /* ldp, stp */
    {0xbfa07c00, 0x08207c00, 0, UNKNOWN_FLOW, 0, 0},       /* casp, which names a pair by its first */
    {0, 0, RD | RN | RA | RM, GOES_ON, 0, 0},
};

struct search {
    uint64_t reached[MOST_INSTRUCTIONS];
    size_t count;
};

static bool reach(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->reached[i] == address)
            return true;
    }
    if (search->count == MOST_INSTRUCTIONS)
        return false;
    search->reached[search->count++] = address;
    return true;
}

static bool may_name_scratch(uint32_t instruction, uint32_t places)
{
    for (unsigned shift = 0; places >> shift; shift++) {
        if ((places >> shift & 1) && (instruction >> shift & 31) == SCRATCH)
            return true;
    }
    return false;
}

static uint64_t branch_offset(uint32_t instruction, const struct form *form)
{
    uint64_t sign = UINT64_C(1) << (form->offset_width - 1);
    return (((instruction >> form->offset_shift & (2 * sign - 1)) ^ sign) - sign) * INSTRUCTION;
}

bool vms_scratch_register_is_free(struct vms_target *target, uint64_t address)
{
    struct search search = {{address}, 1};
    for (size_t i = 0; i < search.count; i++) {
        uint64_t at = search.reached[i];
        uint32_t instruction;
        if (vms_target_read(target, at, &instruction, INSTRUCTION) != INSTRUCTION)
            return false;
        const struct form *form = forms;
        while ((instruction & form->mask) != form->bits)
            form++;
        if (form->flow == UNKNOWN_FLOW || may_name_scratch(instruction, form->registers) ||
            (form->flow <= MAY_BRANCH && !reach(&search, at + INSTRUCTION)) ||
            (form->offset_width && !reach(&search, at + branch_offset(instruction, form))))
            return false;
    }
    return true;
}
