/* A USDT probe without arguments, as <sys/sdt.h> makes it. @semaphore is a symbol, or 0. */
#pragma once

#define USDT_SEMAPHORE(name) __attribute__((section(".probes"))) volatile unsigned short name

#define USDT(provider, name, semaphore)                                                  \
	__asm__ volatile("990: nop\n"                                                    \
			 ".pushsection .note.stapsdt,\"?\",\"note\"\n"                   \
			 ".balign 4\n.4byte 992f-991f, 994f-993f, 3\n"                   \
			 "991: .asciz \"stapsdt\"\n992: .balign 4\n"                     \
			 "993: .8byte 990b, 0, " #semaphore "\n"                         \
			 ".asciz \"" #provider "\"\n.asciz \"" #name "\"\n.asciz \"\"\n" \
			 "994: .balign 4\n.popsection")
