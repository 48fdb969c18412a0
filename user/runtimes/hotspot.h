/* HotSpot's memory, read by the tables that libjvm.so exports for debuggers. */
#pragma once

#include "runtimes/target.h"

/*
 * Our name, whether every supported release has it, and its names in the tables. The value is the
 * offset of a field, the address of a static field or a flag, or the size of a type.
 */
#define HOTSPOT_ENTRIES(X)                                                                       \
	X(major, true, "Abstract_VM_Version::_vm_major_version")                                 \
	X(release, true, "Abstract_VM_Version::_s_vm_release")                                   \
	X(thread_list, true, "ThreadsSMRSupport::_java_thread_list")                             \
	X(list_length, true, "ThreadsList::_length")                                             \
	X(list_threads, true, "ThreadsList::_threads")                                           \
	X(thread_object, true, "JavaThread::_threadObj")                                         \
	X(thread_state, true, "JavaThread::_thread_state")                                       \
	X(thread_os, true, "JavaThread::_osthread", "Thread::_osthread")                         \
	X(thread_id, true, "OSThread::_thread_id")                                               \
	X(stack_base, true, "JavaThread::_stack_base")                                           \
	X(stack_size, true, "JavaThread::_stack_size")                                           \
	X(pending_monitor, true, "JavaThread::_current_pending_monitor")                         \
	X(waiting_monitor, true, "JavaThread::_current_waiting_monitor")                         \
	X(owner_id, false, "JavaThread::_monitor_owner_id")                                      \
	X(lock_stack, false, "JavaThread::_lock_stack")                                          \
	X(lock_stack_top, false, "LockStack::_top")                                              \
	X(lock_stack_base, false, "LockStack::_base[0]")                                         \
	X(monitor_object, true, "ObjectMonitor::_object")                                        \
	X(monitor_owner, true, "ObjectMonitor::_owner")                                          \
	X(monitor_locker, false, "ObjectMonitor::_stack_locker")                                 \
	X(thread_anchor, true, "JavaThread::_anchor")                                            \
	X(wrapper_anchor, true, "JavaCallWrapper::_anchor")                                      \
	X(anchor_sp, true, "JavaFrameAnchor::_last_Java_sp")                                     \
	X(anchor_pc, true, "JavaFrameAnchor::_last_Java_pc")                                     \
	X(anchor_fp, true, "JavaFrameAnchor::_last_Java_fp")                                     \
	X(call_stub_return, true, "StubRoutines::_call_stub_return_address")                     \
	X(interpreter, true, "AbstractInterpreter::_code")                                       \
	X(queue_buffer, true, "StubQueue::_stub_buffer")                                         \
	X(queue_limit, true, "StubQueue::_buffer_limit")                                         \
	X(heaps, true, "CodeCache::_heaps")                                                      \
	X(growable_length, true, "GrowableArrayBase::_len")                                      \
	X(growable_data, true, "GrowableArray<int>::_data")                                      \
	X(heap_memory, true, "CodeHeap::_memory")                                                \
	X(heap_segments, true, "CodeHeap::_segmap")                                              \
	X(heap_shift, true, "CodeHeap::_log2_segment_size")                                      \
	X(space_low, true, "VirtualSpace::_low")                                                 \
	X(space_high, true, "VirtualSpace::_high")                                               \
	X(block_used, true, "HeapBlock::Header::_used")                                          \
	X(block_size, true, "HeapBlock")                                                         \
	X(blob_name, true, "CodeBlob::_name")                                                    \
	X(frame_size, true, "CodeBlob::_frame_size")                                             \
	X(frame_complete, true, "CodeBlob::_frame_complete_offset")                              \
	X(code, true, "CodeBlob::_code_begin", "CodeBlob::_code_offset")                         \
	X(data_offset, true, "CodeBlob::_data_offset")                                           \
	X(mutable_data, false, "CodeBlob::_mutable_data")                                        \
	X(relocation_size, false, "CodeBlob::_relocation_size")                                  \
	X(immutable_data, false, "nmethod::_immutable_data")                                     \
	X(metadata_offset, false, "nmethod::_metadata_offset")                                   \
	X(nmethod_method, true, "CompiledMethod::_method", "nmethod::_method")                   \
	X(pcs_offset, true, "nmethod::_scopes_pcs_offset")                                       \
	X(pcs_end, false, "nmethod::_dependencies_offset")                                       \
	X(scopes, true, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset")    \
	X(deopt, true, "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset") \
	X(deopt_mh, true, "CompiledMethod::_deopt_mh_handler_begin",                             \
	  "nmethod::_deopt_mh_handler_offset")                                                   \
	X(original_pc, true, "nmethod::_orig_pc_offset")                                         \
	X(pc_offset, true, "PcDesc::_pc_offset")                                                 \
	X(pc_scope, true, "PcDesc::_scope_decode_offset")                                        \
	X(pc_size, true, "PcDesc")                                                               \
	X(method_const, true, "Method::_constMethod")                                            \
	X(const_pool, true, "ConstMethod::_constants")                                           \
	X(const_flags, true, "ConstMethod::_flags", "ConstMethod::_flags._flags")                \
	X(const_code_size, true, "ConstMethod::_code_size")                                      \
	X(const_name, true, "ConstMethod::_name_index")                                          \
	X(const_size, true, "ConstMethod")                                                       \
	X(pool_holder, true, "ConstantPool::_pool_holder")                                       \
	X(pool_source, true, "ConstantPool::_source_file_name_index")                            \
	X(pool_size, true, "ConstantPool")                                                       \
	X(symbol_length, true, "Symbol::_length")                                                \
	X(symbol_body, true, "Symbol::_body")                                                    \
	X(class_name, true, "Klass::_name")                                                      \
	X(class_super, true, "Klass::_super")                                                    \
	X(class_layout, true, "Klass::_layout_helper")                                           \
	X(class_pool, true, "InstanceKlass::_constants")                                         \
	X(class_fields, true, "InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream")      \
	X(class_field_count, false, "InstanceKlass::_java_fields_count")                         \
	X(array_data, true, "Array<u2>::_data")                                                  \
	X(oop_base, true, "CompressedOops::_narrow_oop._base", "CompressedOops::_base")          \
	X(oop_shift, true, "CompressedOops::_narrow_oop._shift", "CompressedOops::_shift")       \
	X(class_base, true, "CompressedKlassPointers::_narrow_klass._base",                      \
	  "CompressedKlassPointers::_base")                                                      \
	X(class_shift, true, "CompressedKlassPointers::_narrow_klass._shift",                    \
	  "CompressedKlassPointers::_shift")                                                     \
	X(z_globals, false, "ZGlobalsForVMStructs::_instance_p")                                 \
	X(z_bad_mask, false, "ZGlobalsForVMStructs::_ZAddressBadMask",                           \
	  "ZGlobalsForVMStructs::_ZPointerLoadBadMask")                                          \
	X(z_shift, false, "ZGlobalsForVMStructs::_ZPointerLoadShift")                            \
	X(flags, true, "JVMFlag::flags")                                                         \
	X(flag_name, true, "JVMFlag::_name")                                                     \
	X(flag_address, true, "JVMFlag::_addr")                                                  \
	X(flag_size, true, "JVMFlag")                                                            \
	X(narrow_oops, true, "-XX:UseCompressedOops")                                            \
	X(narrow_classes, true, "-XX:UseCompressedClassPointers")                                \
	X(compact_headers, false, "-XX:UseCompactObjectHeaders")                                 \
	X(z, false, "-XX:UseZGC")                                                                \
	X(z_generational, false, "-XX:ZGenerational")

#define HOTSPOT_MEMBER(member, ...) uint64_t member;

struct hotspot {
	const struct target *target;
	struct {
		HOTSPOT_ENTRIES(HOTSPOT_MEMBER)
	} at;
	unsigned int major;
	struct cached_page *pages;
	uint64_t reads_left; /* bounds all loops together: once it is 0, nothing can be read */
};

/* False if the process has no HotSpot. Otherwise `major` is 0 unless its layout is known. */
bool hotspot_open(struct hotspot *vm, const struct target *target);
void hotspot_close(struct hotspot *vm);

/* Reads are cached until hotspot_forget(). What cannot be read is 0, or nullptr. */
uint64_t hotspot_number(struct hotspot *vm, uint64_t address, size_t size);
void hotspot_forget(struct hotspot *vm);
char *hotspot_text(struct hotspot *vm, uint64_t address);
/* Takes a number in HotSpot's UNSIGNED5 encoding from `*address`. */
uint32_t hotspot_packed(struct hotspot *vm, uint64_t *address);

static inline uint64_t hotspot_word(struct hotspot *vm, uint64_t address)
{
	return hotspot_number(vm, address, sizeof(uint64_t));
}

static inline int32_t hotspot_int(struct hotspot *vm, uint64_t address)
{
	return (int32_t)hotspot_number(vm, address, sizeof(int32_t));
}

/* hotspot_objects.c. An object is its address, and 0 is null or unreadable. */

/* The UTF-8 entry of a constant pool. */
char *hotspot_constant(struct hotspot *vm, uint64_t pool, uint64_t index);
/* As Java writes it: "java.lang.Thread". */
char *hotspot_class_name(struct hotspot *vm, uint64_t class);
uint64_t hotspot_class_of(struct hotspot *vm, uint64_t object);
/* The object that an uncompressed reference at `address` leads to. */
uint64_t hotspot_root(struct hotspot *vm, uint64_t address);
/* The address of a field that `class` declares, or 0 if the object is not one of those. */
uint64_t hotspot_field(struct hotspot *vm, uint64_t object, const char *class, const char *name);
uint64_t hotspot_reference(struct hotspot *vm, uint64_t object, const char *class,
			   const char *name);
char *hotspot_string(struct hotspot *vm, uint64_t string);

/* hotspot_frames.c and hotspot_code.c */

struct java_frame {
	uint64_t method;
	int32_t bci; /* negative if not known */
};

struct java_stack {
	VEC(struct java_frame) frames; /* innermost first */
	bool complete;
};

/* `registers` may be nullptr. There are no frames if the thread went on while it was read. */
struct java_stack hotspot_stack(struct hotspot *vm, uint64_t thread,
				const struct target_thread *registers, size_t frames_max);
/* Fills in the function, file and line. False for a frame that Java's stack traces hide too. */
bool hotspot_name_frame(struct hotspot *vm, const struct java_frame *frame, struct frame *named);
