// SPDX-License-Identifier: Apache-2.0

/* A plugin for qemu-aarch64 7.2 that counts how often each basic block runs. Whenever the guest
 * calls getppid, it prints "block COUNT WORD..." for each block that has run since the previous
 * call, and then "end". Debian ships no qemu-plugin.h, so the plugin API is declared here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct qemu_plugin_tb;
struct qemu_plugin_insn;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb* tb);
struct qemu_plugin_insn* qemu_plugin_tb_get_insn(const struct qemu_plugin_tb* tb, size_t index);
const void* qemu_plugin_insn_data(const struct qemu_plugin_insn* insn);
void qemu_plugin_register_vcpu_tb_exec_inline(struct qemu_plugin_tb* tb, int operation,
                                              void* counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*callback)(uint64_t, struct qemu_plugin_tb*));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          void (*callback)(uint64_t, unsigned, int64_t));

const int qemu_plugin_version = 1;

static struct Block {
  struct Block* next;
  uint64_t runs;
  size_t length;
  uint32_t words[];
} * blocks;

static void watch_block(uint64_t id, struct qemu_plugin_tb* tb) {
  (void)id;
  const size_t length = qemu_plugin_tb_n_insns(tb);
  struct Block* block = malloc(sizeof *block + length * sizeof *block->words);
  if (block == NULL) abort();
  *block = (struct Block){.next = blocks, .length = length};
  for (size_t i = 0; i < length; ++i) {
    memcpy(&block->words[i], qemu_plugin_insn_data(qemu_plugin_tb_get_insn(tb, i)),
           sizeof *block->words);
  }
  blocks = block;
  const int add = 0;
  qemu_plugin_register_vcpu_tb_exec_inline(tb, add, &block->runs, 1);
}

static void print_blocks(uint64_t id, unsigned cpu, int64_t system_call) {
  (void)id, (void)cpu;
  const int getppid = 173;
  if (system_call != getppid) return;
  for (struct Block* block = blocks; block != NULL; block = block->next) {
    if (block->runs == 0) continue;
    printf("block %" PRIu64, block->runs);
    for (size_t i = 0; i < block->length; ++i) printf(" %08" PRIx32, block->words[i]);
    putchar('\n');
    block->runs = 0;
  }
  puts("end");
  fflush(stdout);
}

int qemu_plugin_install(uint64_t id, const void* info, int argc, char** argv) {
  (void)info, (void)argc, (void)argv;
  qemu_plugin_register_vcpu_tb_trans_cb(id, watch_block);
  qemu_plugin_register_vcpu_syscall_cb(id, print_blocks);
  return 0;
}
