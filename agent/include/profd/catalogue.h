/* The event catalogue. Include <profd/agent.h>, not this file.
 *
 * PROFD_EVENT(id, name, group, role, (type, field)...)
 *
 * One line adds an event: its raise function, record and schema follow from it. An id lies below
 * 1024 and is never reused, and a released line never changes. An event has at most six fields;
 * <profd/fields.h> lists their types. The roles:
 *
 *   plain    travels in bulk
 *   ordered  reaches the stream in order of time with other threads' events, not only its own
 *   stack    ordered, and carries the stack that raised it
 *   keep     ordered, and kept for late listeners under its first field, so it is always enabled
 *   forget   ordered, always enabled, and ends all that is kept under its first field */

/* clang-format off */
PROFD_EVENT(1, runtime_initialized, runtime, plain)
PROFD_EVENT(2, runtime_shutdown_begin, runtime, plain)
PROFD_EVENT(3, runtime_shutdown_end, runtime, plain)
PROFD_EVENT(4, failfast, runtime, stack, (string, message))
PROFD_EVENT(5, event_unavailable, runtime, keep, (event, event), (string, reason))
/* A profiler that profd has loaded into a runtime stays for as long as this has a listener. */
PROFD_EVENT(300, profiler_attached, runtime, plain)

PROFD_EVENT(10, context_loaded, domain, plain, (context, context))
PROFD_EVENT(11, context_unloaded, domain, plain, (context, context))
PROFD_EVENT(12, domain_loading, domain, plain, (domain, domain))
PROFD_EVENT(13, domain_failed, domain, plain, (domain, domain))
PROFD_EVENT(14, domain_loaded, domain, plain, (domain, domain))
PROFD_EVENT(15, domain_unloading, domain, plain, (domain, domain))
PROFD_EVENT(16, domain_unloaded, domain, forget, (domain, domain))
PROFD_EVENT(17, domain_name, domain, keep, (domain, domain), (name, name))

PROFD_EVENT(20, jit_begin, jit, plain, (method, method))
PROFD_EVENT(21, jit_failed, jit, plain, (method, method))
PROFD_EVENT(22, jit_done, jit, keep, (method, method), (code, address), (bytes, size))
PROFD_EVENT(23, jit_chunk_created, jit, keep, (chunk, pointer), (bytes, size))
PROFD_EVENT(24, jit_chunk_destroyed, jit, forget, (chunk, pointer))
PROFD_EVENT(25, jit_code_buffer, jit, keep, (code, pointer), (bytes, size), (number, kind), (string, data))
/* Comes before its jit_done. Each of the lines is an offset in the code << 32 | a line, ascending. */
PROFD_EVENT(26, jit_lines, jit, keep, (method, method), (code, address), (bytes, size), (string, file), (count, count), (array, lines))

/* Follows a jit_done or jit_code_buffer with the words that hold the code, from its address rounded
 * down to 8. So a process that has exited can still be unwound. */
PROFD_EVENT(27, code_copy, code, ordered, (address, address), (count, count), (array, words))

PROFD_EVENT(30, class_loading, class, plain, (class, class))
PROFD_EVENT(31, class_failed, class, plain, (class, class))
PROFD_EVENT(32, class_loaded, class, plain, (class, class))
PROFD_EVENT(33, class_name, class, keep, (class, class), (name, name))
PROFD_EVENT(34, class_unloaded, class, forget, (class, class))

PROFD_EVENT(40, image_loading, image, plain, (image, image))
PROFD_EVENT(41, image_failed, image, plain, (image, image))
PROFD_EVENT(42, image_loaded, image, plain, (image, image))
PROFD_EVENT(43, image_unloading, image, plain, (image, image))
PROFD_EVENT(44, image_unloaded, image, forget, (image, image))
PROFD_EVENT(45, image_name, image, keep, (image, image), (name, name))
PROFD_EVENT(46, assembly_loading, image, plain, (assembly, assembly))
PROFD_EVENT(47, assembly_failed, image, plain, (assembly, assembly))
PROFD_EVENT(48, assembly_loaded, image, plain, (assembly, assembly))
PROFD_EVENT(49, assembly_unloading, image, plain, (assembly, assembly))
PROFD_EVENT(50, assembly_unloaded, image, forget, (assembly, assembly))
PROFD_EVENT(51, assembly_name, image, keep, (assembly, assembly), (name, name))

PROFD_EVENT(60, method_enter, calls, plain, (method, method), (address, context))
PROFD_EVENT(61, method_leave, calls, plain, (method, method), (address, context))
PROFD_EVENT(62, method_tail_call, calls, plain, (method, method), (method, target))
PROFD_EVENT(63, method_exception_leave, calls, plain, (method, method), (object, exception))
PROFD_EVENT(64, call_value, values, plain, (method, method), (address, context), (number, kind), (number, index), (string, name), (string, value))

PROFD_EVENT(70, method_free, method, forget, (method, method))
PROFD_EVENT(71, method_begin_invoke, method, plain, (method, method))
PROFD_EVENT(72, method_end_invoke, method, plain, (method, method))
PROFD_EVENT(73, method_transition, method, plain, (method, method), (number, direction))
PROFD_EVENT(74, method_name, method, keep, (method, method), (name, name))

PROFD_EVENT(80, exception_throw, exception, stack, (object, exception))
PROFD_EVENT(81, exception_clause, exception, plain, (method, method), (number, index), (number, kind), (object, exception))
PROFD_EVENT(82, exception_type, exception, plain, (object, exception), (symbol, type))

PROFD_EVENT(90, gc_event, gc, ordered, (number, phase), (number, generation))
PROFD_EVENT(91, gc_resize, gc, plain, (bytes, size))
PROFD_EVENT(92, gc_finalizing, gc, plain)
PROFD_EVENT(93, gc_finalized, gc, plain)

PROFD_EVENT(100, gc_allocation, alloc, plain, (object, object), (class, class), (bytes, size))
PROFD_EVENT(101, native_allocation, alloc, stack, (address, address), (bytes, size), (bytes, weight))
PROFD_EVENT(102, native_free, alloc, ordered, (address, address))
/* A tag other than 0 comes again in gc_sample_freed, once the object has been collected. */
PROFD_EVENT(103, gc_allocation_sample, alloc, stack, (object, object), (class, class), (bytes, size), (bytes, weight), (number, tag))
PROFD_EVENT(104, gc_sample_freed, alloc, ordered, (number, tag))
/* The program has changed its own mappings. The action is an enum profd_mapping_action. A change
 * that can make memory, and that is sampled, comes as the second event. */
PROFD_EVENT(105, mapping_change, alloc, ordered, (address, address), (bytes, length), (number, action), (number, detail))
PROFD_EVENT(106, mapping_sample, alloc, stack, (address, address), (bytes, length), (number, action), (number, detail), (bytes, weight))
/* profd's collector delivers this one, when exec ends a program that has sampled allocations. */
PROFD_EVENT(301, program_replaced, alloc, ordered)

PROFD_EVENT(110, gc_moves, heap, plain, (count, count), (array, old_addresses), (array, new_addresses))
PROFD_EVENT(111, gc_roots, heap, plain, (count, count), (array, objects), (array, root_types), (array, extras))
PROFD_EVENT(112, gc_handle_created, heap, plain, (address, handle), (number, kind), (object, object))
PROFD_EVENT(113, gc_handle_deleted, heap, plain, (address, handle), (number, kind))
PROFD_EVENT(114, gc_finalizing_object, heap, plain, (object, object))
PROFD_EVENT(115, gc_finalized_object, heap, plain, (object, object))

/* One thread raises a whole snapshot. An object with many references may come again, with size 0. */
PROFD_EVENT(116, heap_walk_begin, snapshot, plain)
PROFD_EVENT(117, heap_object, snapshot, plain, (object, object), (class, class), (bytes, size), (count, count), (array, references))
PROFD_EVENT(119, heap_root, snapshot, plain, (object, object), (number, root_type), (string, holder))
PROFD_EVENT(118, heap_walk_end, snapshot, plain, (number, records))

PROFD_EVENT(130, monitor_contention, locks, stack, (object, object))
PROFD_EVENT(131, monitor_failed, locks, plain, (object, object))
PROFD_EVENT(132, monitor_acquired, locks, plain, (object, object))
PROFD_EVENT(133, lock_contention, locks, stack, (address, lock), (number, kind))
PROFD_EVENT(134, lock_failed, locks, plain, (address, lock), (duration, wait))
PROFD_EVENT(135, lock_acquired, locks, plain, (address, lock), (duration, wait))

PROFD_EVENT(140, thread_started, thread, keep, (thread, thread))
PROFD_EVENT(141, thread_stopping, thread, plain, (thread, thread))
PROFD_EVENT(142, thread_stopped, thread, plain, (thread, thread))
PROFD_EVENT(143, thread_exited, thread, forget, (thread, thread))
PROFD_EVENT(144, thread_name, thread, keep, (thread, thread), (name, name))

PROFD_EVENT(150, iomap_report, io, plain, (string, report), (string, old_path), (string, new_path))

/* profd's collectors deliver this one; a runtime that samples itself may raise it too. */
PROFD_EVENT(160, sample_hit, sample, plain, (address, ip), (address, context))

/* Line 0 stands for the method itself: its hits are those of its first statement. */
PROFD_EVENT(170, coverage_count, coverage, plain, (method, method), (string, file), (number, line), (number, hits))

/* The functions of <profd/agent.h> raise these. */
PROFD_EVENT(180, span_begin, spans, ordered, (string, name), (number, depth))
PROFD_EVENT(181, span_end, spans, ordered, (string, name), (number, depth), (duration, duration))
PROFD_EVENT(182, label_set, labels, ordered, (string, key), (string, value))
PROFD_EVENT(183, counter, counters, plain, (string, name), (real, value))
/* clang-format on */
