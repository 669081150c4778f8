/* An intrusive, doubly linked list that knows its length. It is empty when zeroed. */
#ifndef SLUICE_BASE_LIST_H
#define SLUICE_BASE_LIST_H

#include "base/compiler.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
    size_t length;
};

/* The body may remove `link`. */
#define LIST_FOR_EACH(link_name, list)                                                                       \
    for (struct link * (link_name) = (list)->first, *following;                                              \
         (link_name) && (following = (link_name)->next, 1); (link_name) = following)

/* A null `previous` means the front. */
static inline void list_insert_after(struct list *list, struct link *previous, struct link *link)
{
    struct link **before = previous ? &previous->next : &list->first;
    link->previous = previous;
    link->next = *before;
    *(link->next ? &link->next->previous : &list->last) = link;
    *before = link;
    list->length++;
}

static inline void list_push_front(struct list *list, struct link *link)
{
    list_insert_after(list, NULL, link);
}

static inline void list_push_back(struct list *list, struct link *link)
{
    list_insert_after(list, list->last, link);
}

static inline void list_remove(struct list *list, struct link *link)
{
    *(link == list->first ? &list->first : &link->previous->next) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    list->length--;
}

/* NULL if the list is empty. */
static inline struct link *list_pop_front(struct list *list)
{
    struct link *link = list->first;
    if (link)
        list_remove(list, link);
    return link;
}

#endif
