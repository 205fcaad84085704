/*
 * Is the wire and the firmware of fakehca.c's adapters: frames on standard input and output, ibsim on the other side.
 *
 * usage: bridge NODE...    each adapter's node in the topology, by id or description; '' is the first node
 *   IBSIM_SOCKNAME  the ibsim to attach to
 *   BRIDGE_PKEYS    a P_Key table to give each adapter at the start, such as 0x8001,0xffff
 *   BRIDGE_SLOW_ROUTE  a directed route, such as 1,2, whose replies are held back for SLOW_MS
 *   BRIDGE_LOG      a file for one line per MAD sent
 *
 * It adds what ibsim leaves out: a lost MAD is silence, QP1 needs an Active port, and P_Keys must match.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "frame.h"

/* Offsets in a MAD, then values */
enum { CLASS = 1, METHOD = 3, HOP_POINTER = 6, HOP_COUNT = 7, TID = 8, ATTRIBUTE = 16, DATA = 64, PATH = 128 };
enum { LID_ROUTED = 0x01, DIRECTED = 0x81, GET = 1, SET = 2, RESPONSE = 0x80, PERMISSIVE = 0xffff, FULL = 0x8000 };
enum { NODE_DESCRIPTION = 0x10, NODE_INFO = 0x11, PKEY_TABLE = 0x16, ACTIVE = 4, STATE_POLL_MS = 20, SLOW_MS = 700 };

/* ibsim's two datagrams. The LIDs are 16 bits, big-endian, in wider fields. */
enum { CONNECT = 1, GET_PORT_INFO = 8, SET_IS_SM = 9, GET_PKEYS = 10 };
struct control { __u32 magic, client, type, length; __u8 data[64]; };
struct packet { __u32 to_lid, from_lid; __be32 to_qp, from_qp, status; __be64 length; __u8 mad[256]; };

static struct hca {
	int control, data;
	__u32 client;
	struct hca_state state;
	__u16 reply_pkey_index[1 << 16]; /* by the transaction id's last bits: a reply has its request's P_Key */
} hcas[MAX_HCAS];
static FILE *log_file;

static void to_guest(struct hca *hca, struct frame *frame)
{
	frame->hca = hca - hcas;
	fwrite(frame, sizeof *frame, 1, stdout);
}

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Slow replies, oldest first */

static struct { long due; struct hca *hca; struct frame frame; } held[256];
static unsigned char first_held, next_held;

static bool is_on_slow_route(const __u8 *mad)
{
	char *route = getenv("BRIDGE_SLOW_ROUTE");

	if (!route || mad[CLASS] != DIRECTED)
		return false;
	for (int hop = 1; hop <= mad[HOP_COUNT]; hop++, route += *route == ',')
		if (strtoul(route, &route, 10) != mad[PATH + hop])
			return false;
	return !*route;
}

static void hold(struct hca *hca, const struct frame *frame)
{
	held[next_held++] = (typeof(*held)){ milliseconds() + SLOW_MS, hca, *frame };
}

static void release_held(void)
{
	for (; first_held != next_held && held[first_held].due <= milliseconds(); first_held++)
		to_guest(held[first_held].hca, &held[first_held].frame);
}

/* ibsim */

static void name_socket(int socket, typeof(bind) action, const char *suffix, int number)
{
	struct sockaddr_un address = { AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, number < 0 ? "%s:%s" : "%s:%s%d",
			      getenv("IBSIM_SOCKNAME"), suffix, number);

	if (action(socket, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length + 2))
		err(2, "%s", address.sun_path + 1);
}

static bool control(struct hca *hca, int type, void *data, size_t length)
{
	struct control message = { 0xdeadbeef, hca->client, type, length };

	memcpy(message.data, data, length);
	if (write(hca->control, &message, sizeof message) < 0 || read(hca->control, &message, sizeof message) < 0)
		err(2, "ibsim");
	memcpy(data, message.data, length);
	return message.type == type;
}

static __u16 *reply_pkey_index(struct hca *hca, const __u8 *mad)
{
	return &hca->reply_pkey_index[mad[TID + 6] << 8 | mad[TID + 7]];
}

static void deliver(struct hca *hca, const struct packet *packet)
{
	struct frame frame = { FRAME_WIRE, .remote_lid = ntohs(packet->from_lid) };
	bool is_response = packet->mad[METHOD] & RESPONSE;

	if (packet->status)
		return;
	memcpy(frame.mad, packet->mad, sizeof frame.mad);
	frame.qp = frame.remote_qp = (frame.mad[CLASS] & 0x7f) != LID_ROUTED;
	if (frame.mad[CLASS] == DIRECTED)
		frame.mad[HOP_POINTER] = is_response ? 1 : frame.mad[HOP_COUNT];
	if (is_response) {
		memset(frame.mad + TID, 0, 2); /* ibsim put its client's number here */
		frame.pkey_index = *reply_pkey_index(hca, frame.mad);
		if (is_on_slow_route(frame.mad))
			return hold(hca, &frame);
	}
	to_guest(hca, &frame);
}

static void drain(struct hca *hca)
{
	for (struct packet packet; recv(hca->data, &packet, sizeof packet, MSG_DONTWAIT) > 0;)
		deliver(hca, &packet);
}

static void to_ibsim(struct hca *hca, __u16 lid, int qp, const __u8 *mad)
{
	struct packet packet = { htons(lid), lid == PERMISSIVE ? PERMISSIVE : 0, htonl(qp), htonl(qp), 0, htobe64(256) };

	memcpy(packet.mad, mad, sizeof packet.mad);
	if (mad[CLASS] == DIRECTED)
		packet.mad[HOP_POINTER] = 0; /* ibsim walks the whole path at once */
	/* ibsim stops reading while its replies are unread. */
	while (send(hca->data, &packet, sizeof packet, MSG_DONTWAIT) < 0) {
		if (errno != EAGAIN)
			err(2, "ibsim");
		poll(&(struct pollfd){ hca->data, POLLIN | POLLOUT }, 1, -1);
		drain(hca);
	}
}

/* Replaces a request with its reply. The permissive LID, with no path, is the adapter itself. */
static bool ask(struct hca *hca, __u16 lid, int qp, __u8 *mad)
{
	static const char mark[] = "bridge";
	struct packet packet;
	__u8 header[ATTRIBUTE];

	memcpy(header, mad, sizeof header);
	memcpy(mad + TID + 2, mark, 6);
	mad[HOP_COUNT] = 0;
	to_ibsim(hca, lid, qp, mad);
	while (poll(&(struct pollfd){ hca->data, POLLIN }, 1, 2000) > 0 && read(hca->data, &packet, sizeof packet) > 0) {
		if (!memcmp(packet.mad + TID + 2, mark, 6)) {
			memcpy(mad, packet.mad, sizeof packet.mad);
			memcpy(mad + HOP_POINTER, header + HOP_POINTER, sizeof header - HOP_POINTER);
			return !packet.status && mad[METHOD] & RESPONSE;
		}
		deliver(hca, &packet);
	}
	return false;
}

static bool ask_attribute(struct hca *hca, __u16 lid, int method, int attribute, void *data)
{
	__u8 mad[256] = { 1, LID_ROUTED, 1, method, [ATTRIBUTE + 1] = attribute };

	memcpy(mad + DATA, data, 64);
	if (!ask(hca, lid, 0, mad))
		return false;
	memcpy(data, mad + DATA, 64);
	return true;
}

/* The adapter */

static void refresh(struct hca *hca)
{
	struct frame frame = { FRAME_STATE, .state = hca->state };

	frame.state.port_info[0] = 0; /* asks for the client's own port */
	control(hca, GET_PORT_INFO, frame.state.port_info, 64);
	control(hca, GET_PKEYS, frame.state.pkeys, 64);
	if (memcmp(&frame.state, &hca->state, sizeof hca->state)) {
		hca->state = frame.state;
		to_guest(hca, &frame);
	}
}

static void attach(struct hca *hca, const char *node)
{
	int id = getpid() * MAX_HCAS + (hca - hcas);
	struct { __u32 id, qp, is_sm; char node[32]; } hello = { id };
	char *pkeys = getenv("BRIDGE_PKEYS");
	__be16 table[PKEYS] = { 0 };

	hca->control = socket(AF_UNIX, SOCK_DGRAM, 0);
	hca->data = socket(AF_UNIX, SOCK_DGRAM, 0);
	name_socket(hca->control, bind, "ctl", id);
	name_socket(hca->control, connect, "ctl", -1);
	name_socket(hca->data, bind, "in", id);
	snprintf(hello.node, sizeof hello.node, "%s", node);
	if (!control(hca, CONNECT, &hello, sizeof hello))
		errx(2, "ibsim has no node '%s'", node);
	hca->client = hello.id;
	name_socket(hca->data, connect, "out", hca->client);

	for (int i = 0; i < PKEYS && pkeys && *pkeys; i++, pkeys += *pkeys == ',')
		table[i] = htons(strtoul(pkeys, &pkeys, 16));
	if (!ask_attribute(hca, PERMISSIVE, GET, NODE_INFO, hca->state.node_info) ||
	    !ask_attribute(hca, PERMISSIVE, GET, NODE_DESCRIPTION, hca->state.node_description) ||
	    (pkeys != getenv("BRIDGE_PKEYS") && !ask_attribute(hca, PERMISSIVE, SET, PKEY_TABLE, table)))
		errx(2, "'%s' does not answer", hello.node);
	refresh(hca);
}

/* Both ends must be in the partition, and one a full member. Every port is in the default one. */
static bool pkey_matches(struct hca *hca, const struct frame *frame)
{
	__u16 ours = frame->pkey_index < PKEYS ? ntohs(hca->state.pkeys[frame->pkey_index]) : 0;
	__be16 theirs[PKEYS] = { 0 };

	if (ours == 0xffff)
		return true;
	if (!(ours & ~FULL) || !ask_attribute(hca, frame->remote_lid, GET, PKEY_TABLE, theirs))
		return false;
	for (int i = 0; i < PKEYS; i++)
		if (!((ntohs(theirs[i]) ^ ours) & ~FULL) && (ntohs(theirs[i]) | ours) & FULL)
			return true;
	return false;
}

/* Returns the MAD's fate, for the log. */
static const char *transmit(struct hca *hca, const struct frame *frame)
{
	if (frame->remote_qp != frame->qp)
		return "wrong-qp";
	if (frame->qp && (hca->state.port_info[32] & 15) != ACTIVE)
		return "not-active";
	if (frame->qp && !pkey_matches(hca, frame))
		return "wrong-pkey";
	if (!(frame->mad[METHOD] & RESPONSE))
		*reply_pkey_index(hca, frame->mad) = frame->pkey_index;
	to_ibsim(hca, frame->remote_lid, frame->qp, frame->mad);
	return "sent";
}

static void from_guest(const struct frame *frame)
{
	struct hca *hca = &hcas[frame->hca];
	struct frame answer = *frame;
	const char *fate = "firmware";

	if (frame->kind == FRAME_IS_SM) {
		control(hca, SET_IS_SM, &answer.serial, sizeof answer.serial);
		return refresh(hca);
	} else if (frame->kind == FRAME_WIRE) {
		fate = transmit(hca, frame);
	} else {
		answer.kind = ask(hca, PERMISSIVE, frame->qp, answer.mad) ? FRAME_FIRMWARE : FRAME_REFUSED;
		if (frame->mad[METHOD] == SET)
			refresh(hca);
		to_guest(hca, &answer);
	}
	if (log_file)
		fprintf(log_file, "hca=%d qp=%d lid=%d sl=%d pkey_index=%d class=0x%02x method=0x%02x attribute=0x%02x%02x %s\n",
			frame->hca, frame->qp, frame->remote_lid, frame->sl, frame->pkey_index, frame->mad[CLASS],
			frame->mad[METHOD], frame->mad[ATTRIBUTE], frame->mad[ATTRIBUTE + 1], fate);
}

int main(int argc, char **argv)
{
	static struct frame frames[128];
	struct pollfd watched[1 + MAX_HCAS] = { { STDIN_FILENO, POLLIN } };
	const char *log_path = getenv("BRIDGE_LOG");
	int count = argc - 1;
	size_t filled = 0;
	long refreshed = 0;

	if (count < 1 || count > MAX_HCAS || !getenv("IBSIM_SOCKNAME"))
		errx(2, "needs IBSIM_SOCKNAME, and 1 to %d nodes", MAX_HCAS);
	if (log_path && *log_path && !(log_file = fopen(log_path, "w")))
		err(2, "%s", log_path);
	for (int i = 0; i < count; i++) {
		attach(&hcas[i], argv[i + 1]);
		watched[i + 1] = (struct pollfd){ hcas[i].data, POLLIN };
	}
	while (fflush(NULL), poll(watched, 1 + count, STATE_POLL_MS) >= 0) {
		if (watched[0].revents) {
			ssize_t length = read(STDIN_FILENO, (char *)frames + filled, sizeof frames - filled);
			struct frame *next = frames;

			if (length <= 0)
				break;
			for (filled += length; filled >= sizeof *next; filled -= sizeof *next)
				from_guest(next++);
			memmove(frames, next, filled);
		}
		for (int i = 0; i < count; i++)
			drain(&hcas[i]);
		release_held();
		if (milliseconds() - refreshed >= STATE_POLL_MS) {
			for (int i = 0; i < count; i++)
				refresh(&hcas[i]);
			refreshed = milliseconds();
		}
	}
	return 0;
}
